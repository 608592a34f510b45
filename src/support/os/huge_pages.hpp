#pragma once

#include <cstddef>

namespace ortwise::os {

/// Whether this system can back ordinary memory with huge pages when asked.
[[nodiscard]] bool takes_huge_page_advice();

/// Only advice: the memory is as good as before if it is not followed.
void advise_huge_pages(void* start, std::size_t size);

/// Gives the system what the heap has free. Worth its time after a model has been released.
void return_free_memory();

}  // namespace ortwise::os
