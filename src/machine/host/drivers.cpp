#include "machine/host/drivers.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "machine/hardware/devices.hpp"
#include "support/base/text.hpp"
#include "support/os/system.hpp"
#include "support/worker/client.hpp"

namespace ortwise::host {
namespace {

using hardware::DriverAnswer;

// Lists rather than objects, since only this release reads what it wrote.
Json encode(const DriverAnswer& answer) {
  Json adapters = Json::array();
  for (const hardware::Adapter& a : answer.adapters) {
    Json slices = Json::array();
    for (const hardware::Slice& s : a.slices) {
      slices.push_back({s.name, s.uuid, s.memory_bytes, s.gpu_instance, s.compute_instance});
    }
    adapters.push_back({a.name, a.vendor_id, a.address, a.uuid, a.memory_bytes, a.integrated,
                        a.software, a.neural_engine, a.minor_number, a.mig, slices});
  }
  return {{"adapters", adapters}, {"problem", answer.problem}, {"fatal", answer.fatal}};
}

DriverAnswer decode(const Json& json) {
  DriverAnswer answer{.problem = json.at("problem"), .fatal = json.at("fatal")};
  for (const Json& a : json.at("adapters")) {
    answer.adapters.push_back(
        {a.at(0), a.at(1), a.at(2), a.at(3), a.at(4), a.at(5), a.at(6), a.at(7), a.at(8), a.at(9)});
    for (const Json& s : a.at(10)) {
      answer.adapters.back().slices.push_back({s.at(0), s.at(1), s.at(2), s.at(3), s.at(4)});
    }
  }
  return answer;
}

// Without a persistence daemon, NVIDIA's driver takes a second or so to start each card.
std::chrono::seconds time_limit() {
  const auto given = parse_integer(os::variable("ORTWISE_DRIVER_TIMEOUT").value_or(""));
  return std::chrono::seconds(std::clamp<std::int64_t>(given.value_or(20), 1, 3600));
}

// Containers can share a cache and a boot, and be given different cards.
std::string cache_key(const os::Path& library) {
  const auto root = hardware::Root::live();
  std::string key = fmt::format("{} {} {} {} {}", ORTWISE_VERSION, library.string(),
                                os::stamp(library).value_or(os::FileStamp{}).text, os::boot_id(),
                                hardware::visibility());
  for (const int number : root.numbered("dev", "nvidia")) key += fmt::format(" {}", number);
  return key + join(root.names("dev/nvidia-caps")) + join(root.names("dev/dri"));
}

}  // namespace

worker::Message answer_for_driver(const worker::Message& request) {
  return {encode(hardware::call_driver(request.fields.at("driver"),
                                       request.fields.at("library").get<os::Path>()))};
}

std::optional<DriverAnswer> ask_driver(hardware::Driver driver, const store::Cache& cache) {
  const os::Path library = hardware::find_driver_library(driver);
  if (library.empty()) return std::nullopt;
  const std::string key = cache_key(library);
  if (const auto known = cache.get("drivers", key)) return decode(*known);

  DriverAnswer answer;
  bool lasting = false;
  try {
    worker::Client worker({});
    if (!worker.why_local().empty()) {
      return DriverAnswer{.problem =
                              "it is not asked, as there is no worker: " + worker.why_local()};
    }
    const worker::Message request{{{"driver", driver}, {"library", library}}};
    answer = decode(worker.call(ask_driver_job, request, {.time = time_limit()}).fields);
    // A driver that is not loaded now may be in a minute.
    lasting = answer.problem.empty();
  } catch (const Error& error) {
    answer.problem = "it does not load: " + error.cause();
  } catch (const worker::Lost& lost) {
    answer.problem = fmt::format("it failed while listing its devices: {}", lost.what());
    lasting = lost.why() == worker::Lost::Why::crashed;
  }
  if (lasting) cache.put("drivers", key, encode(answer));
  return answer;
}

}  // namespace ortwise::host
