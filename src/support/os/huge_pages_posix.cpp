#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "support/os/huge_pages.hpp"

namespace ortwise::os {

#ifdef MADV_HUGEPAGE

bool takes_huge_page_advice() { return true; }

void advise_huge_pages(void* start, std::size_t size) {
  static const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(start) % page;
  ::madvise(static_cast<std::byte*>(start) - offset, size + offset, MADV_HUGEPAGE);
}

#else

bool takes_huge_page_advice() { return false; }

void advise_huge_pages(void* /*start*/, std::size_t /*size*/) {}

#endif

}  // namespace ortwise::os
