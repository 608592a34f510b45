#pragma once

#include <string_view>

#include <ortwise/options.hpp>

#include "machine/host/machine.hpp"

namespace ortwise::worker {
struct Message;
}

namespace ortwise::host {

/// This machine, which may have no runtime. Each runtime is loaded in a worker first, if one
/// starts, and is rejected if it crashes or hangs there.
[[nodiscard]] Machine vetted_machine(const Options& options, const store::Cache& cache);

/// How the reason for such a rejection begins.
inline constexpr std::string_view lost_in_loading = "a process that loads it does not survive";

/// The worker's side of that.
inline constexpr const char* load_runtime_job = "load-runtime";
worker::Message load_runtime_here(const worker::Message& request);

}  // namespace ortwise::host
