#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ortwise/error.hpp>

#include "support/base/json.hpp"

// Data goes to stdout. Logs and progress go to stderr.
namespace ortwise::cli {

void start_console(bool json);
[[nodiscard]] bool wants_json();

/// Adds a newline, and escapes control characters.
void print_line(std::string_view text = {});
/// "title     text", as in a session's report.
void print_field(std::string_view title, std::string_view text);
void print_json(const Json& json);

using Row = std::vector<std::string>;
/// The first row is the heading.
void print_table(const std::vector<Row>& rows);

/// One line on stderr, which the next replaces. Shown only on a terminal.
void show_progress(std::string_view text);
/// On stderr, whatever the log level.
void print_notice(std::string_view text);

void print_error(const Error& error);
/// Throws io if stdout could not be written.
void finish_output();

}  // namespace ortwise::cli
