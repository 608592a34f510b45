#include "machine/hardware/sysfs.hpp"

#include <algorithm>
#include <charconv>

#include "support/base/text.hpp"

namespace ortwise::hardware {

std::string field(std::string_view text, std::string_view key, char separator) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    const auto end = line.find(separator);
    if (end != std::string_view::npos && trim(line.substr(0, end)) == key) {
      return std::string(trim(line.substr(end + 1)));
    }
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return {};
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base) {
  text = trim(text);
  if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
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
