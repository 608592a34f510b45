#include "support/os/huge_pages.hpp"

namespace ortwise::os {

// Large pages need a privilege, and must be asked for when the memory is allocated.
bool takes_huge_page_advice() { return false; }

void advise_huge_pages(void* /*start*/, std::size_t /*size*/) {}

void return_free_memory() {}

}  // namespace ortwise::os
