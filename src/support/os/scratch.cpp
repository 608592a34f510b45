#include "support/os/scratch.hpp"

#include "support/os/file_error.hpp"

namespace ortwise::os {
namespace {

namespace fs = std::filesystem;

void remove_quietly(const Path& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

}  // namespace

ScratchFolder::ScratchFolder(const Path& parent) {
  std::error_code error;
  const Path base = parent.empty() ? fs::temp_directory_path(error) : parent;
  if (error) fail("write to", "the folder for temporary files", error.value());
  if (parent.empty()) sweep_scratch();
  Path folder;
  std::shared_ptr<void> claimed;
  while (!claimed) {
    folder = base / (std::string(scratch_prefix) + temporary_name(base).filename().string());
    // One that is there already may be anybody's.
    if (!fs::create_directory(folder, error))
      fail("create", folder, error ? error.value() : EEXIST);
    claimed = claim(folder);
  }
  path_ = {new Path(folder), [claimed = std::move(claimed)](const Path* own) mutable {
             // On Windows, the claim keeps us from removing the folder too.
             claimed.reset();
             remove_quietly(*own);
             delete own;
           }};
  fs::permissions(folder, fs::perms::owner_all, error);
  if (error) fail("create", folder, error.value());
}

void ScratchFolder::remove() const { remove_quietly(*path_); }

}  // namespace ortwise::os
