#include "support/os/environment_posix.hpp"

#ifdef __APPLE__
#include <crt_externs.h>
#endif
#include <unistd.h>

#include "support/os/environment.hpp"

namespace ortwise::os {
namespace {

std::string name_in(const std::string& entry) { return entry.substr(0, entry.find('=')); }

}  // namespace

char**& c_environment() {
#ifdef __APPLE__
  return *_NSGetEnviron();
#else
  return environ;
#endif
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = c_environment(); entry != nullptr && *entry != nullptr; ++entry) {
    if (!changes.contains(name_in(*entry))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) entries.emplace_back(name + '=') += value;
  return entries;
}

std::vector<char*> c_strings(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> variable_names() {
  std::vector<std::string> names = environment_with({});
  for (std::string& name : names) name = name_in(name);
  return names;
}

}  // namespace ortwise::os
