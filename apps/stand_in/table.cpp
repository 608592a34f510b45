#include "stand_in/table.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <fmt/core.h>

#include <ortwise/runtime.hpp>

#include "stand_in/core.hpp"
#include "stand_in/run_options.hpp"
#include "stand_in/session_options.hpp"
#include "support/base/log.hpp"

namespace ortwise::stand_in {
namespace {

// Those of release 1.24. The later ones are only looked at from outside.
constexpr std::size_t known_functions = 415;
constexpr std::size_t later_functions = 128;
constexpr std::size_t most_functions = 2048;
static_assert(sizeof(OrtApi) >= known_functions * sizeof(void*));

struct Table {
  OrtApi api;
  std::array<void*, most_functions> beyond;
};

std::atomic<runtime::Runtime*> served_runtime = nullptr;
const OrtApiBase* real_base = nullptr;
Table table;
std::mutex environment_mutex;
int environment_uses = 0;

// Nothing says how long a newer runtime's table is, but it ends with its segment at the latest.
std::size_t readable_after(const void* address) {
  struct Search {
    std::uintptr_t address;
    std::size_t size;
  } search{reinterpret_cast<std::uintptr_t>(address), sizeof(OrtApi)};
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
        auto& own = *static_cast<Search*>(data);
        for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          const std::uintptr_t offset = own.address - (info->dlpi_addr + segment.p_vaddr);
          if (segment.p_type != PT_LOAD || offset >= segment.p_memsz) continue;
          own.size = segment.p_memsz - offset;
          return 1;
        }
        return 0;
      },
      &search);
  return search.size;
}

// Passes on every register that can hold an argument, and more of the stack than any function uses.
template <std::size_t index, class... Others>
void* call_later(void* first, void* second, Others... others) {
  note_unknown_call(first);
  note_unknown_call(second);
  using Function = void* (*)(void*, void*, Others...);
  return reinterpret_cast<const Function*>(&real())[known_functions + index](first, second,
                                                                             others...);
}

template <std::size_t... index>
void watch_later_functions(std::index_sequence<index...> /*all*/) {
  using P = void*;
  using D = double;
  const std::array functions{reinterpret_cast<void*>(
      &call_later<index, P, P, P, P, P, P, P, P, P, P, P, P, P, P, D, D, D, D, D, D, D, D>)...};
  std::memcpy(reinterpret_cast<char*>(&table) + (known_functions * sizeof(void*)),
              static_cast<const void*>(functions.data()), sizeof functions);
}

void make_table() {
  std::memcpy(&table, &real(), std::min(sizeof table, readable_after(&real())));
  watch_session_options(table.api);
  watch_providers(table.api);
  watch_run_options(table.api);
  serve_sessions(table.api);
  serve_bindings(table.api);
  watch_later_functions(std::make_index_sequence<later_functions>());
}

const OrtApiBase* base_for(OrtwiseEntry own) {
  static const OrtApiBase base{[](std::uint32_t version) noexcept -> const OrtApi* {
                                 return real_base->GetApi(version) != nullptr ? &table.api
                                                                              : nullptr;
                               },
                               []() noexcept { return real_base->GetVersionString(); }};
  static std::recursive_mutex mutex;
  const ForkFence fence;
  const std::scoped_lock lock(mutex);
  if (served_runtime == nullptr) {
    Dl_info info{};
    const bool is_known = own != nullptr && ::dladdr(reinterpret_cast<void*>(own), &info) != 0;
    auto& runtime =
        runtime::Runtime::load(is_known ? os::Path(info.dli_fname) : load_runtime().path);
    real_base = reinterpret_cast<OrtwiseEntry>(runtime.symbol("OrtGetApiBase"))();
    runtime.mark_shared();
    served_runtime = &runtime;
    make_table();
    // Searching for the runtime may have made one.
    runtime.release_env();
  }
  if (own == nullptr || own() == real_base) return &base;
  throw std::runtime_error("it is the second in this process, and only the first is served");
}

}  // namespace

runtime::Runtime& own_runtime() { return *served_runtime; }

EnvironmentUse::EnvironmentUse() {
  const ForkFence fence;
  const std::scoped_lock lock(environment_mutex);
  ++environment_uses;
}

EnvironmentUse::~EnvironmentUse() {
  const ForkFence fence;
  const std::scoped_lock lock(environment_mutex);
  if (--environment_uses == 0) own_runtime().release_env();
}

void note_unknown_call(const void* argument) {
  constexpr const char* reason = "its options were given to a function that is newer than ortwise";
  if (const auto wishes = Beside<SessionWishes>::find(argument)) wishes->obstacle = reason;
  if (const auto wishes = Beside<RunWishes>::find(argument)) wishes->rule_out(reason);
}

OrtStatus* status_of_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    // Programs look for ONNX Runtime's words.
    if (error.code() == ErrorCode::cancelled) {
      return real().CreateStatus(ORT_FAIL, "Exiting due to terminate flag being set to true.");
    }
    const bool is_callers =
        error.code() == ErrorCode::bad_input || error.code() == ErrorCode::usage;
    return real().CreateStatus(is_callers ? ORT_INVALID_ARGUMENT : ORT_FAIL, error.what());
  } catch (const runtime::Failure& failure) {
    return real().CreateStatus(failure.code(), failure.what());
  } catch (const std::exception& error) {
    return real().CreateStatus(ORT_RUNTIME_EXCEPTION, error.what());
  }
}

}  // namespace ortwise::stand_in

const OrtApiBase* ortwise_stand_in_base(OrtwiseEntry own) {
  using ortwise::LogLevel;
  try {
    return ortwise::stand_in::base_for(own);
  } catch (const std::exception& error) {
    if (own == nullptr) {
      ortwise::log(LogLevel::error, error.what());
      // Programs are ready for a runtime that lacks their version, and not for none at all.
      static const OrtApiBase none{[](std::uint32_t) noexcept -> const OrtApi* { return nullptr; },
                                   []() noexcept { return "0.0.0"; }};
      return &none;
    }
    const std::string text = fmt::format("ONNX Runtime {} runs without ortwise: {}",
                                         own()->GetVersionString(), error.what());
    ortwise::log_once(LogLevel::warning, text, text);
    return own();
  }
}
