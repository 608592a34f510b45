#include "hardware/sysfs.hpp"

#include <algorithm>
#include <system_error>

#include "base/text.hpp"

namespace ortwise::hardware {

std::string read_text(const os::Path& file) {
  return std::string(trim(os::try_read_file(file).value_or("")));
}

bool is_present(const os::Path& path) {
  std::error_code ignored;
  return exists(path, ignored);
}

std::vector<std::string> names_in(const os::Path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    names.push_back(entry->path().filename().string());
  }
  std::ranges::sort(names);
  return names;
}

std::string field(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    const auto colon = line.find(':');
    if (colon != std::string_view::npos && trim(line.substr(0, colon)) == key) {
      return std::string(trim(line.substr(colon + 1)));
    }
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return {};
}

std::vector<int> parse_cpu_list(std::string_view text) {
  constexpr int most_cpus = 1 << 16;
  std::vector<int> cpus;
  for (const std::string& range : split(text, ',')) {
    const auto dash = range.find('-');
    const auto first = parse_integer(range.substr(0, dash));
    const auto last = dash == std::string::npos ? first : parse_integer(range.substr(dash + 1));
    if (!first || !last || *last < *first || *last >= most_cpus) return {};
    // The kernel prints ranges in order.
    if (!cpus.empty() && *first <= cpus.back()) return {};
    for (auto cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

}  // namespace ortwise::hardware
