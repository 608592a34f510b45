#include "machine/hardware/surroundings.hpp"

#include <algorithm>

#include "machine/hardware/sysfs.hpp"
#include "support/base/text.hpp"

namespace ortwise::hardware {

bool in_container(const Root& root) {
  return std::ranges::any_of(container_marks, [&](const char* mark) { return root.has(mark); });
}

std::string nvidia_module_release(const Root& root) {
  const std::string text = root.text("sys/module/nvidia/version") + ' ' +
                           field(root.text("proc/driver/nvidia/version"), "NVRM version");
  for (const std::string& word : split(text, ' ')) {
    if (contains(word, ".") && word.find_first_not_of("0123456789.") == std::string::npos) {
      return word;
    }
  }
  return {};
}

}  // namespace ortwise::hardware
