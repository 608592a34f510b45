#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

// Turns the cause of a failed start into what to do about it.
namespace ortwise::providers {

/// Whether the cause holds any of these lower-case words, in any case.
[[nodiscard]] bool mentions(std::string_view cause, std::initializer_list<std::string_view> words);

/// For the providers that stand on NVIDIA's driver and libraries.
[[nodiscard]] std::string nvidia_remedy(const std::string& cause);
/// For those that stand on ROCm.
[[nodiscard]] std::string rocm_remedy(const std::string& cause);

}  // namespace ortwise::providers
