#include "support/os/scratch.hpp"

namespace ortwise::os {

std::optional<MemoryFile> MemoryFile::make() { return std::nullopt; }

std::shared_ptr<void> ScratchFolder::claim(const Path& /*folder*/) {
  return std::make_shared<int>();
}

void sweep_scratch() {}

}  // namespace ortwise::os
