#pragma once

#include <string>
#include <string_view>

#include <ortwise/error.hpp>
#include <ortwise/ortwise.h>

namespace ortwise::c {

/// The exception that is being handled.
[[nodiscard]] ortwise_status* current_status() noexcept;

/// Throws usage if the argument of that name is null.
void expect_pointer(const void* pointer, std::string_view name);

/// For `ortwise_text_free`.
[[nodiscard]] char* new_text(const std::string& text);

template <class Action>
ortwise_status* guarded(Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return current_status();
  }
}

/// Stores what `make` gives, or null if it throws.
template <class Result, class Make>
ortwise_status* guarded(Result** result, std::string_view name, Make make) noexcept {
  return guarded([&] {
    expect_pointer(static_cast<const void*>(result), name);
    *result = nullptr;
    *result = make();
  });
}

}  // namespace ortwise::c
