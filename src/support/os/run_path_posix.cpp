#include <dlfcn.h>

#include <span>

#include "support/os/run_path.hpp"

namespace ortwise::os {

std::vector<Path> run_path() {
  std::vector<Path> folders;
#ifdef __GLIBC__
  Dl_info symbol{};
  void* module = nullptr;
  Dl_serinfo sizes{};
  if (::dladdr1(reinterpret_cast<void*>(&run_path), &symbol, &module, RTLD_DL_LINKMAP) == 0 ||
      ::dlinfo(module, RTLD_DI_SERINFOSIZE, &sizes) != 0) {
    return folders;
  }
  // The list and its texts follow the header, which must hold the sizes beforehand.
  std::vector<Dl_serinfo> buffer(sizes.dls_size / sizeof(Dl_serinfo) + 1, sizes);
  if (::dlinfo(module, RTLD_DI_SERINFO, buffer.data()) != 0) return folders;
  for (const Dl_serpath& entry : std::span(&buffer[0].dls_serpath[0], sizes.dls_cnt)) {
    folders.emplace_back(entry.dls_name);
  }
#endif
  return folders;
}

}  // namespace ortwise::os
