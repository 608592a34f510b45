#include "engine/cpu_allocator.hpp"

#include <map>
#include <mutex>

#include "support/os/huge_pages.hpp"

namespace ortwise::engine {
namespace {

constexpr const char* use_shared_allocator = "session.use_env_allocators";
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

// Built on ONNX Runtime's own, since its kernels count on that one's alignment and padding.
struct AdvisingAllocator : OrtAllocator {
  explicit AdvisingAllocator(runtime::Runtime& runtime) : OrtAllocator() {
    runtime.check(runtime.api().GetAllocatorWithDefaultOptions(&plain));
    version = runtime::oldest_api;
    Alloc = Reserve = [](OrtAllocator* self, std::size_t size) {
      void* memory = plain_of(self)->Alloc(plain_of(self), size);
      if (memory != nullptr && size >= huge_page_bytes) os::advise_huge_pages(memory, size);
      return memory;
    };
    Free = [](OrtAllocator* self, void* memory) { plain_of(self)->Free(plain_of(self), memory); };
    Info = [](const OrtAllocator* self) { return plain_of(self)->Info(plain_of(self)); };
    runtime.check(runtime.api().RegisterAllocator(runtime.env(), this));
  }

  static OrtAllocator* plain_of(const OrtAllocator* self) {
    return static_cast<const AdvisingAllocator*>(self)->plain;
  }

  OrtAllocator* plain = nullptr;
};

}  // namespace

void choose_cpu_allocator(runtime::Runtime& runtime, OrtSessionOptions* options,
                          const SessionSettings& settings) {
  // An environment has room for one, which an application that shares it may want.
  if (settings.cpu_arena.value_or(true) || settings.entries.contains(use_shared_allocator) ||
      !os::takes_huge_page_advice() || runtime.is_shared()) {
    return;
  }
  static std::mutex mutex;
  // Like the runtimes, they stay until the process ends.
  static auto& allocators = *new std::map<const runtime::Runtime*, AdvisingAllocator>;
  try {
    const std::scoped_lock lock(mutex);
    allocators.try_emplace(&runtime, runtime);
    runtime.check(runtime.api().AddSessionConfigEntry(options, use_shared_allocator, "1"));
  } catch (const runtime::Failure&) {
    // The application has registered its own. The session is slower, and no less right.
    return;
  }
}

}  // namespace ortwise::engine
