#pragma once

#include <map>
#include <string>
#include <vector>

#include "machine/diagnose/loader_cache.hpp"
#include "support/os/files.hpp"

// Follows a library's dependencies as the system's loader would, and loads nothing.
namespace ortwise::diagnose {

/// Where a loader looks, as plain data.
struct Loader {
  /// In the process already, by name. No search can replace these.
  std::map<std::string, os::Path> loaded;
  /// To be loaded first, by name.
  std::map<std::string, os::Path> preloaded;
  /// The RPATH of the executable and of whatever opens the library.
  std::vector<os::Path> inherited;
  /// LD_LIBRARY_PATH, or on Windows PATH.
  std::vector<os::Path> variable;
  LoaderCache cache;
  std::vector<os::Path> system;

  [[nodiscard]] static Loader of_this_process();
  void preload(const os::Path& file);
  /// `file` is in the process, and is what opens the library.
  void open_from(const os::Path& file);
};

struct Dependency {
  std::string name;
  /// The first library that needs it. Empty for the root.
  os::Path needed_by;
  /// Empty if it is missing.
  os::Path file;
  /// Why the loader would stop at that file.
  std::string damage;
  /// Files of that name that the loader passes over, each with what it was built for.
  std::vector<std::pair<os::Path, std::string>> foreign;
  /// The symbol versions that are asked of it in vain, each with the library that asks.
  std::map<std::string, os::Path> lacking;
  /// The copy that a search would find, if another is loaded already.
  os::Path shadowed;
  std::vector<std::string> versions;
  bool executable_stack = false;
  bool preloaded = false;
};

/// The root, and then all that it needs, breadth first. `later` are libraries that it opens by
/// name once it runs.
[[nodiscard]] std::vector<Dependency> resolve(const os::Path& root, const Loader& loader,
                                              const std::vector<std::string>& later = {});

}  // namespace ortwise::diagnose
