#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <ortwise/tensor.hpp>

namespace ortwise::formats {

/// Why an array cannot be read. The caller, who knows the file's name, makes an Error of it.
class Unreadable : public std::runtime_error {
 public:
  explicit Unreadable(const std::string& cause,
                      std::string advice = "copy it again, or save it again with numpy")
      : std::runtime_error(cause), remedy(std::move(advice)) {}

  std::string remedy;
};

/// What the Python dictionary at the start of an .npy file says.
struct NpyHeader {
  DType dtype = DType::undefined;
  /// The bytes of one element in the file. Strings are padded to this with zeros.
  std::size_t item_size = 0;
  /// Strings hold 32-bit code points, not bytes.
  bool unicode = false;
  /// The file's byte order is not this machine's.
  bool swapped = false;
  bool fortran_order = false;
  Shape shape;
};

/// Throws Unreadable.
[[nodiscard]] NpyHeader parse_npy_header(std::string_view dictionary);

/// The dictionary for a row-major array in this machine's byte order.
[[nodiscard]] std::string format_npy_header(DType dtype, std::size_t item_size, const Shape& shape);

}  // namespace ortwise::formats
