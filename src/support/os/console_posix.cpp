#include <unistd.h>

#include "support/os/console.hpp"
#include "support/os/system.hpp"

namespace ortwise::os {

void use_utf8_arguments(int& /*count*/, char**& /*words*/) {}

void write_text(std::FILE* file, const std::string& text) {
  static_cast<void>(std::fputs(text.c_str(), file));
}

bool is_terminal(Stream stream) {
  return ::isatty(stream == Stream::out ? STDOUT_FILENO : STDERR_FILENO) != 0;
}

}  // namespace ortwise::os
