#pragma once

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

#include "support/os/library.hpp"

namespace ortwise::hardware {

/// Throws std::runtime_error if the library lacks it.
template <class Signature>
Signature* function_in(const os::Library& library, const char* name) {
  void* address = library.symbol(name);
  if (address == nullptr) throw std::runtime_error(std::string("it has no function ") + name);
  return reinterpret_cast<Signature*>(address);
}

/// The text in a driver's buffer, which need not end in a zero.
template <std::size_t Size>
std::string text_in(const std::array<char, Size>& buffer) {
  return {buffer.begin(), std::ranges::find(buffer, '\0')};
}

}  // namespace ortwise::hardware
