#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace ortwise {

using OptionValue = std::variant<bool, std::int64_t, std::string>;

/// An execution provider and its options. provider_options.hpp has typed ways to make one.
struct Provider {
  Provider() = default;
  Provider(std::string provider_name) : name(std::move(provider_name)) {}
  Provider(const char* provider_name) : name(provider_name) {}

  /// A token ("cuda"), label, alias or ONNX Runtime's name.
  std::string name;
  /// By the names in docs/providers.md. What is not set keeps its default.
  std::map<std::string, OptionValue> options;
  /// ONNX Runtime's own keys, which win over `options`.
  std::map<std::string, std::string> raw;
  /// The flag, variable or file that named it, for error messages.
  std::string origin;

  friend bool operator==(const Provider& a, const Provider& b) {
    return a.name == b.name && a.options == b.options && a.raw == b.raw;
  }
};

/// Reads a list such as "CUDA, cpu". Blank text and "auto" give an empty list.
std::vector<Provider> parse_providers(std::string_view list, std::string_view origin = {});

/// "CUDA" for cuda.
std::string label(const Provider& provider);
/// "ORT/CUDA" for cuda.
std::string runtime_label(const Provider& provider);

/// Writes {"kind":"cuda",...}.
std::string to_json(const Provider& provider);
/// Reads that form, {"CUDA":{...}} and "cuda".
Provider provider_from_json(std::string_view json);

}  // namespace ortwise
