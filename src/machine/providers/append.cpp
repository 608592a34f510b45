#include "machine/providers/append.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "machine/providers/append_api.hpp"
#include "machine/providers/values.hpp"

namespace ortwise::providers {

KeysAndValues::KeysAndValues(const OrtOptions& options) {
  for (const auto& [key, value] : options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
}

int release(const Append& call) { return runtime::minor_version(call.runtime.version()); }

void expect_release(const Append& call, int needed, std::string_view what) {
  if (release(call) >= needed) return;
  throw runtime::Failure(fmt::format("{} needs ONNX Runtime 1.{} or later, and this is {}", what,
                                     needed, call.runtime.version()));
}

void expect_release_for_key(const Append& call, int needed, const std::string& key) {
  if (call.options.contains(key)) expect_release(call, needed, "the option " + quote(key));
}

void expect_release_before(const Append& call, int removed, std::string_view what) {
  if (release(call) < removed) return;
  throw runtime::Failure(fmt::format("{} needs ONNX Runtime 1.{} or earlier, and this is {}", what,
                                     removed - 1, call.runtime.version()));
}

void expect_only(const Append& call, std::initializer_list<std::string_view> keys, int later) {
  for (const auto& [key, value] : call.options) {
    if (std::ranges::count(keys, key) > 0) continue;
    expect_release_for_key(call, later, key);
    throw runtime::Failure("this provider has no option " + quote(key), ORT_INVALID_ARGUMENT);
  }
}

void append_by_name(const Append& call, const char* name) {
  const KeysAndValues given(call.options);
  check(call,
        call.runtime.api().SessionOptionsAppendExecutionProvider(
            call.session_options, name, given.keys.data(), given.values.data(), given.keys.size()));
}

void* append_function(const Append& call, std::string_view suffix) {
  const std::string name = fmt::format("OrtSessionOptionsAppendExecutionProvider_{}", suffix);
  void* function = call.runtime.symbol(name.c_str());
  if (function == nullptr) {
    throw runtime::Failure(
        fmt::format("{} does not export {}", call.runtime.path().string(), name));
  }
  return function;
}

void check(const Append& call, OrtStatus* status) { call.runtime.check(status); }

}  // namespace ortwise::providers
