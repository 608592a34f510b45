#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "support/base/json.hpp"

namespace ortwise {

/// Takes the events of Json::sax_parse. Unlike the library's own builders, it bounds depth and
/// size, refuses a key given twice, and is not quadratic in the members of an object or a list.
class JsonBuilder {
 public:
  struct Refused : std::runtime_error {
    Refused(const std::string& cause, std::string advice)
        : std::runtime_error(cause), remedy(std::move(advice)) {}
    std::string remedy;
  };

  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  /// Throws Refused for a key that is given twice.
  [[nodiscard]] static Json object_of(Container container);

  explicit JsonBuilder(std::size_t max_values) : max_values_(max_values) {}

  [[nodiscard]] Json take() { return std::move(result_); }

  // These throw Refused.
  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  bool binary(Json::binary_t& value) { return add(Json::binary(std::move(value))); }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool key(std::string& name);
  bool end_object();
  bool start_array(std::size_t /*size*/) { return open(); }
  bool end_array();
  static bool parse_error(std::size_t place, const std::string& token,
                          const Json::exception& error);

 private:
  bool add(Json value);
  bool open();
  Container close();

  std::size_t max_values_;
  std::size_t values_ = 0;
  std::vector<Container> open_;
  Json result_;
};

}  // namespace ortwise
