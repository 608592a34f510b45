#include <sys/mman.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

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

// Left alone, glibc keeps freed blocks of up to 32 MiB, in each thread's heap.
void return_free_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace ortwise::os
