#pragma once

#include <filesystem>
#include <optional>
#include <string>

// The fake's system calls. It shares no code with the library that it tests.
namespace fake {

/// This copy of the library.
[[nodiscard]] std::filesystem::path own_file();
/// Loads the library. Null if it or the symbol is missing.
[[nodiscard]] void* load_symbol(const std::filesystem::path& library, const char* name);

[[nodiscard]] std::optional<std::string> variable(const char* name);
/// Unsets it if there is no value.
void set_variable(const char* name, const std::optional<std::string>& value);

[[nodiscard]] int process_id();
/// One write in append mode, which keeps the lines of threads and processes whole.
void append_to(const std::filesystem::path& file, const std::string& line);

/// Has every forked child call it first.
void on_fork(void (*action)());

void forbid_core_dumps();
/// As a write through a bad pointer does.
void crash();

}  // namespace fake
