#ifdef __APPLE__
#include <crt_externs.h>
#endif
#include <unistd.h>

#include <cstring>

#include "support/os/environment.hpp"

namespace ortwise::os {

std::vector<std::string> variable_names() {
#ifdef __APPLE__
  char** entry = *_NSGetEnviron();
#else
  char** entry = environ;
#endif
  std::vector<std::string> names;
  for (; entry != nullptr && *entry != nullptr; ++entry) {
    names.emplace_back(*entry, std::strcspn(*entry, "="));
  }
  return names;
}

}  // namespace ortwise::os
