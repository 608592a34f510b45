#include "support/base/json_builder.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/core.h>

#include "support/base/text.hpp"

namespace ortwise {
namespace {

constexpr std::size_t max_depth = 64;

}  // namespace

bool JsonBuilder::add(Json value) {
  if (++values_ > max_values_) {
    throw Refused(fmt::format("it has over {} values", max_values_), "make it smaller");
  }
  (open_.empty() ? result_ : open_.back().values.emplace_back()) = std::move(value);
  return true;
}

bool JsonBuilder::open() {
  if (open_.size() == max_depth) {
    throw Refused(fmt::format("it nests deeper than {} levels", max_depth), "flatten it");
  }
  open_.emplace_back();
  return true;
}

JsonBuilder::Container JsonBuilder::close() {
  Container closed = std::move(open_.back());
  open_.pop_back();
  return closed;
}

bool JsonBuilder::key(std::string& name) {
  open_.back().keys.push_back(std::move(name));
  return true;
}

Json JsonBuilder::object_of(Container container) {
  auto& [keys, values] = container;
  std::vector<std::string_view> sorted(keys.begin(), keys.end());
  std::sort(sorted.begin(), sorted.end());
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
    throw Refused(fmt::format("the key {} is given twice", dump_json(twice->substr(0, 80))),
                  "keep one");
  }
  // An ordered object is a vector, and its own insertion searches it.
  Json::object_t members;
  members.reserve(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    members.emplace_back(std::move(keys[i]), std::move(values[i]));
  }
  return members;
}

bool JsonBuilder::end_object() { return add(object_of(close())); }

bool JsonBuilder::end_array() { return add(close().values); }

bool JsonBuilder::parse_error(std::size_t /*place*/, const std::string& token,
                              const Json::exception& error) {
  const std::string_view what = error.what();
  const std::string cause = "it is not JSON: " + printable(what.substr(what.find(']') + 2, 300));
  if (contains(what, "after backslash") || contains(what, "'\\u' must")) {
    throw Refused(cause, "write each backslash of a path twice, or use / in its place");
  }
  // The first byte of a curly quote, a long dash or a no-break space.
  if (contains(what, "invalid literal") && (token.ends_with('\xE2') || token.ends_with('\xC2'))) {
    throw Refused(cause, "replace typographic quotes, dashes and spaces with plain ones");
  }
  const bool is_foreign_word = contains(what, "invalid literal") || contains(what, "digit after");
  if (is_foreign_word && token.ends_with('`')) {
    throw Refused(cause, "remove the lines of backticks around it");
  }
  // What Python prints or dumps: 'text', True, False, None, NaN, Infinity.
  if (is_foreign_word && !token.empty() && contains("'TFNI", {&token.back(), 1})) {
    throw Refused(cause,
                  "write text in double quotes, and true, false and null in lower case; JSON has "
                  "no NaN or Infinity");
  }
  if (contains(what, "unexpected '}'; expected string") ||
      contains(what, "unexpected ']'; expected '['")) {
    throw Refused(cause, "leave no comma after the last item");
  }
  throw Refused(cause, "correct it there, and save it as UTF-8");
}

}  // namespace ortwise
