#include "support/os/files.hpp"

#include <random>
#include <system_error>
#include <utility>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/os/file_error.hpp"

namespace ortwise::os {
namespace {

std::string remedy_for(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR: return "check the path; its folder must exist";
    case EISDIR: return "name a file, not a folder";
#ifdef EDQUOT
    case EDQUOT:
#endif
    case ENOSPC: return "free some space, or write elsewhere";
    case EACCES:
    case EPERM:
    case EROFS: return "check the permissions, or use another place";
    default: return "check the file and the disk that it is on";
  }
}

}  // namespace

void fail(std::string_view action, const Path& file, int error, std::string cause) {
  if (cause.empty()) cause = std::generic_category().message(error);
  throw Error(ErrorCode::io, fmt::format("cannot {} {}", action, file.string()), std::move(cause),
              remedy_for(error));
}

std::string read_file(const Path& file, std::size_t limit) {
  std::string text;
  read_chunks(file, [&](std::span<const std::byte> chunk) {
    if (text.size() + chunk.size() > limit) {
      throw Error(ErrorCode::io, "cannot read " + file.string(),
                  fmt::format("it is over {} MiB, the limit for such a file", limit >> 20U),
                  "check that it is the file you meant");
    }
    text.append(reinterpret_cast<const char*>(chunk.data()), chunk.size());
  });
  return text;
}

Path temporary_name(const Path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".ortwise-{:08x}{:08x}.tmp", random(), random());
}

}  // namespace ortwise::os
