#pragma once

#include <string_view>

#include "support/os/files.hpp"

namespace ortwise::fuzz {

/// Reads the bytes, uses what it read as ortwise does, and checks what must hold of it.
/// It refuses them by throwing Error; any other exception is a finding.
using Target = void (*)(std::string_view bytes);

void onnx(std::string_view bytes);
void tensor(std::string_view bytes);
void npy(std::string_view bytes);
void npz(std::string_view bytes);
void protocol(std::string_view bytes);
void config(std::string_view bytes);
void plan(std::string_view bytes);
void host(std::string_view bytes);
void sysfs(std::string_view bytes);
void binary(std::string_view bytes);

/// Throws if there is none of that name.
[[nodiscard]] Target target_named(std::string_view name);

/// False if the target refused the bytes, with a cause and a remedy.
bool accepts(Target target, std::string_view bytes);

/// Throws std::logic_error unless the property holds.
void expect(bool holds, const char* property);

/// This process's own folder.
[[nodiscard]] const os::Path& scratch();
os::Path put(const os::Path& file, std::string_view bytes);

}  // namespace ortwise::fuzz
