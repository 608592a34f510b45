#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "machine/providers/spec.hpp"

struct OrtStatus;

// The ways to append a provider. All of them throw runtime::Failure.
namespace ortwise::providers {

/// The runtime's minor version, which may be newer than the header's.
[[nodiscard]] int release(const Append& call);

/// Fails if the runtime is older than 1.`needed`.
void expect_release(const Append& call, int needed, std::string_view what);
/// The same, if `key` is among the options.
void expect_release_for_key(const Append& call, int needed, const std::string& key);
/// Fails from 1.`removed` on.
void expect_release_before(const Append& call, int removed, std::string_view what);

/// For a call that has room for only these keys. `later` is the release that takes any, if one
/// does.
void expect_only(const Append& call, std::initializer_list<std::string_view> keys, int later = 0);

/// Through SessionOptionsAppendExecutionProvider.
void append_by_name(const Append& call, const char* name);

/// OrtSessionOptionsAppendExecutionProvider_`suffix`.
[[nodiscard]] void* append_function(const Append& call, std::string_view suffix);
void check(const Append& call, OrtStatus* status);

/// Through that function. The arguments must have exactly the types that it declares.
template <class... Arguments>
void append_by_symbol(const Append& call, std::string_view suffix, Arguments... arguments) {
  using Function = OrtStatus* (*)(OrtSessionOptions*, Arguments...);
  const auto function = reinterpret_cast<Function>(append_function(call, suffix));
  check(call, function(call.session_options, arguments...));
}

}  // namespace ortwise::providers
