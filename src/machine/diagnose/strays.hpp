#pragma once

#include <string>
#include <vector>

#include "machine/diagnose/loader.hpp"

namespace ortwise::diagnose {

/// What is installed in place of a library that the loader does not find.
struct Strays {
  /// That very library, where the loader does not look. Empty if there is none.
  os::Path off_path;
  /// Other major versions of it, on the path or off it.
  std::vector<os::Path> other_versions;
};

/// Looks where pip, conda and the vendors' installers put libraries.
class StrayFinder {
 public:
  /// `root` is the library that does not load.
  StrayFinder(const os::Path& root, const Loader& loader);
  [[nodiscard]] Strays find(const std::string& name) const;

 private:
  std::vector<os::Path> files_;
};

}  // namespace ortwise::diagnose
