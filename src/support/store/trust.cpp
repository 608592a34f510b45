#include "support/store/trust.hpp"

#include <fmt/core.h>

#include "support/base/log.hpp"
#include "support/os/file_state.hpp"

namespace ortwise::store {
namespace {

// Above `root`, whoever swaps a folder for one of their own shows up as its owner.
std::optional<std::string> not_ours_from(const os::Path& root, const os::Path& path) {
  os::Path current = root.has_filename() ? root : root.parent_path();
  auto exposure = os::not_ours(current);
  for (const os::Path& name : path.lexically_relative(root)) {
    if (exposure) break;
    exposure = os::not_ours(current /= name);
  }
  return exposure;
}

}  // namespace

std::optional<std::string> distrust(const os::Path& path, const os::Path& root) {
  const auto exposure = not_ours_from(root, path);
  return exposure ? exposure : os::open_to_others(path);
}

bool trusted(const Cache& cache, const os::Path& path) {
  if (!cache.enabled()) return false;
  const auto exposure = not_ours_from(cache.root(), path);
  if (exposure) {
    log_once(LogLevel::warning, "cache " + cache.root().string(),
             fmt::format("part of the cache is not used, because {}; delete that", *exposure));
  }
  return !exposure;
}

}  // namespace ortwise::store
