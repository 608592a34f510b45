#pragma once

#include <optional>

#include "machine/hardware/drivers.hpp"
#include "support/store/records.hpp"

namespace ortwise::worker {
struct Message;
}

namespace ortwise::host {

/// Asks a worker; unset if the library is not installed. What goes wrong, a worker that cannot
/// start included, is the answer's `problem`. The answer is remembered until the next boot, or
/// until the library, the device nodes or the visibility variables change.
[[nodiscard]] std::optional<hardware::DriverAnswer> ask_driver(hardware::Driver driver,
                                                               const store::Cache& cache);

/// The worker's side of that.
inline constexpr const char* ask_driver_job = "ask-driver";
worker::Message answer_for_driver(const worker::Message& request);

}  // namespace ortwise::host
