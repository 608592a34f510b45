#include "support/formats/npy_header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/tensors.hpp"
#include "support/base/text.hpp"

namespace ortwise::formats {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr std::size_t most_dimensions = 64;

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr auto type_codes = std::to_array<TypeCode>({
    {"b1", DType::boolean},
    {"i1", DType::int8},
    {"i2", DType::int16},
    {"i4", DType::int32},
    {"i8", DType::int64},
    {"u1", DType::uint8},
    {"u2", DType::uint16},
    {"u4", DType::uint32},
    {"u8", DType::uint64},
    {"f2", DType::float16},
    {"f4", DType::float32},
    {"f8", DType::float64},
    {"c8", DType::complex64},
    {"c16", DType::complex128},
});

// Reads the few kinds of Python literal that a header holds.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("'{}'", token));
  }

  std::string_view text() {
    const bool single = accept("'");
    if (!single && !accept("\"")) fail("text in quotes");
    const std::string_view quote = single ? "'" : "\"";
    const std::string_view content = take(rest_.find(quote));
    if (!accept(quote)) fail("a closing quote");
    return content;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) fail("True or False");
    return false;
  }

  Shape shape() {
    Shape sizes;
    expect("(");
    while (!accept(")")) {
      const auto size = parse_integer(rest_.substr(0, rest_.find_first_of("L,)")));
      if (!size || *size < 0) fail("the size of a dimension");
      if (sizes.size() == most_dimensions) fail(fmt::format("at most {} sizes", most_dimensions));
      sizes.push_back(*size);
      take(rest_.find_first_of("L,)"));
      accept("L");  // Python 2's long integers
      accept(",");
    }
    return sizes;
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw Unreadable(
        fmt::format("its header is damaged: expected {}, and found {}", expected,
                    rest_.empty() ? "its end" : '"' + printable(rest_.substr(0, 20)) + '"'));
  }

  std::string_view rest_;
};

void read_type(Literals& literals, NpyHeader& header) {
  if (literals.accept("[")) {
    throw Unreadable("it holds a structured array, and a tensor has one type of element",
                     "save each field as an array of its own, such as array['x']");
  }
  const std::string_view whole = literals.text();
  std::string_view code = whole;
  if (code.find_first_of("<>|=") == 0) {
    header.swapped = code.find_first_of("<>") == 0 && code[0] != native_order;
    code.remove_prefix(1);
  }
  if (code.starts_with('O')) {
    throw Unreadable("it holds pickled Python objects, which only Python can load",
                     "convert it before saving, with array.astype(np.float32) or .astype(str)");
  }
  if (const auto* known = std::ranges::find(type_codes, code, &TypeCode::code);
      known != type_codes.end()) {
    header.dtype = known->dtype;
    header.item_size = element_size(header.dtype);
    return;
  }
  const auto width = code.find_first_of("US") == 0 ? parse_integer(code.substr(1)) : std::nullopt;
  if (!width || *width <= 0 || *width > std::int64_t{1} << 29) {
    throw Unreadable(
        fmt::format("its type is '{}', which a tensor cannot hold", printable(whole.substr(0, 20))),
        "convert it before saving, as with array.astype(np.float32)");
  }
  header.dtype = DType::string;
  header.unicode = code.starts_with('U');
  header.item_size = static_cast<std::size_t>(*width) * (header.unicode ? 4 : 1);
}

}  // namespace

NpyHeader parse_npy_header(std::string_view dictionary) {
  NpyHeader header;
  std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
  Literals literals(dictionary);
  literals.expect("{");
  while (!literals.accept("}")) {
    const std::string_view key = literals.text();
    if (missing.erase(key) == 0) {
      throw Unreadable(fmt::format("its header has an unknown or repeated key, '{}'",
                                   printable(key.substr(0, 20))));
    }
    literals.expect(":");
    if (key == "descr") read_type(literals, header);
    if (key == "fortran_order") header.fortran_order = literals.boolean();
    if (key == "shape") header.shape = literals.shape();
    literals.accept(",");
  }
  if (!missing.empty()) throw Unreadable(fmt::format("its header has no '{}'", *missing.begin()));
  return header;
}

std::string format_npy_header(DType dtype, std::size_t item_size, const Shape& shape) {
  std::string code = fmt::format("U{}", item_size / 4);
  if (dtype != DType::string) {
    const auto* known = std::ranges::find(type_codes, dtype, &TypeCode::dtype);
    if (known == type_codes.end()) {
      throw Error(ErrorCode::usage, "cannot save this tensor for numpy",
                  fmt::format("its type is {}", to_string(dtype)),
                  "pass a tensor of numbers, booleans or strings");
    }
    code = known->code;
  }
  std::vector<std::string> sizes;
  for (const std::int64_t size : shape) sizes.push_back(std::to_string(size));
  return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                     item_size == 1 ? '|' : native_order, code, join(sizes),
                     shape.size() == 1 ? "," : "");
}

}  // namespace ortwise::formats
