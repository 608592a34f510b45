#include "os/scratch.hpp"

namespace ortwise::os {

std::optional<MemoryFile> MemoryFile::make() { return std::nullopt; }

}  // namespace ortwise::os
