#include "support/os/paths.hpp"

namespace ortwise::os {

Path real_path(const Path& path, std::error_code& error) {
  return std::filesystem::canonical(path, error);
}

void touch(const Path& path) {
  std::error_code ignored;
  std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now(), ignored);
}

}  // namespace ortwise::os
