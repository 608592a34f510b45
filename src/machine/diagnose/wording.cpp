#include "machine/diagnose/wording.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "support/base/text.hpp"
#include "support/os/system.hpp"

namespace ortwise::diagnose {

std::string listed(std::vector<std::string> items) {
  if (items.size() < 2) return join(items);
  const std::string last = std::move(items.back());
  items.pop_back();
  return join(items) + " and " + last;
}

std::string listed_with_verb(const std::vector<std::string>& items) {
  return listed(items) + (items.size() == 1 ? " is" : " are");
}

std::string shell_word(const os::Path& path) {
  std::string text = path.string();
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view("/._-+:").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  // On Windows it is for PowerShell, which doubles a quote.
  const char* quote = os::platform() == "windows" ? "''" : "'\\''";
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string(quote) : std::string(1, c);
  return word + '\'';
}

std::string extend_loader_path(const std::vector<std::string>& folders) {
  if (os::platform() == "windows") {
    return fmt::format("$env:PATH = {} + $env:PATH", shell_word(join(folders, ";") + ';'));
  }
  // An empty entry would put the working directory on the path.
  return fmt::format("export LD_LIBRARY_PATH={}{}", shell_word(join(folders, ":")),
                     os::variable("LD_LIBRARY_PATH") ? ":$LD_LIBRARY_PATH" : "");
}

Error as_error(const std::string& message, const std::vector<Finding>& findings,
               const std::string& aside) {
  std::vector<std::string> causes;
  std::vector<std::string> remedies;
  for (const Finding& finding : findings) {
    add_once(causes, finding.summary);
    add_once(remedies, finding.remedy);
  }
  add_once(causes, aside);
  return {ErrorCode::provider_failed, message, join(causes, "; "), join(remedies, "; then ")};
}

}  // namespace ortwise::diagnose
