#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>
#include <ortwise/policy.hpp>

#include "decide/choice/config.hpp"
#include "decide/plans/exported.hpp"
#include "machine/hardware/cpu.hpp"
#include "machine/host/host_file.hpp"
#include "model/companions.hpp"
#include "targets.hpp"

namespace ortwise::fuzz {
namespace {

// `rewrite` reads a document and writes it.
template <class Rewrite>
void expect_stable(std::string_view bytes, Rewrite rewrite) {
  const std::string once = rewrite(bytes);
  try {
    expect(rewrite(once) == once, "what is written reads back the same");
  } catch (const Error& error) {
    throw std::logic_error(std::string("what is written cannot be read: ") + error.what());
  }
}

void options(std::string_view bytes) {
  expect_stable(bytes, [](std::string_view text) {
    return to_json(decide::read_config(put(scratch() / "config.json", text)));
  });
}

void sidecar(std::string_view bytes) {
  put(scratch() / "x.metadata.json", bytes);
  ModelInfo info;
  model::apply_sidecar(scratch() / "x.onnx", info);
}

}  // namespace

// What is no config is tried as a sidecar.
void config(std::string_view bytes) {
  if (!accepts(options, bytes)) sidecar(bytes);
}

void plan(std::string_view bytes) {
  expect_stable(bytes, [](std::string_view text) {
    Json list = Json::array();
    for (const plans::Plan& found : plans::read_exported(text, "plans.json")) {
      expect(!plans::describe(found.general.candidate).empty(), "a plan can be described");
      list.push_back(plans::plan_json(found));
    }
    return dump_json({{"plans", list}});
  });
}

void host(std::string_view bytes) {
  expect_stable(bytes, [](std::string_view text) {
    const Host found = read_host(put(scratch() / "host.json", text));
    expect(hardware::default_threads(found.cpu) >= 1, "there is a thread");
    for (const char* name : {"default", "platform"}) {
      static_cast<void>(builtin_policy(name)->propose({}, found));
    }
    return dump_json(ortwise::host::host_json(found));
  });
}

}  // namespace ortwise::fuzz
