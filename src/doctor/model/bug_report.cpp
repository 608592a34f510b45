#include "doctor/model/bug_report.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "doctor/model/script.hpp"
#include "engine/configuration.hpp"
#include "graph/graph.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/options.hpp"
#include "support/base/json.hpp"
#include "support/base/text.hpp"
#include "support/formats/numpy.hpp"
#include "support/os/system.hpp"

namespace ortwise::doctor_checks::with_model {
namespace {

void write_text(const os::Path& file, std::string_view text) {
  os::AtomicFile output(file);
  output.write(text);
  output.commit();
}

// An earlier report is never written over.
os::Path new_folder(const os::Path& parent, const std::string& name) {
  std::error_code error;
  create_directories(parent, error);
  for (int number = 1; !error; ++number) {
    os::Path folder = parent / (number == 1 ? name : fmt::format("{}-{}", name, number));
    if (create_directory(folder, error)) return folder;
    if (error == std::errc::file_exists) error.clear();
  }
  throw Error(ErrorCode::io, "cannot make a folder in " + parent.string(), error.message(),
              "give --reduce a folder that you can write to");
}

// numpy has no place for the rest.
formats::NamedTensors tensors_among(const ModelInfo& info, const std::vector<Value>& values) {
  formats::NamedTensors tensors;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].kind() != ValueKind::tensor) continue;
    tensors.emplace_back(info.outputs[i].name, values[i].tensor());
  }
  return tensors;
}

// Libraries are named without their folders, which say who the user is.
Json case_json(const decide::Bench& bench, const std::string& runtime_version) {
  const Candidate& candidate = bench.provider();
  const SessionSettings settings = engine::effective_settings(candidate);
  Json json = {
      {"version", 1},
      {"onnxruntime", runtime_version},
      {"platform", fmt::format("{} {}", os::platform(), os::architecture())},
      {"providers", Json::array()},
      {"optimization", static_cast<int>(settings.optimization.value_or(Optimization::all))},
      {"threads", settings.intra_op_threads.value_or(0)},
      {"entries", settings.entries},
      {"dimensions", settings.fixed_dimensions},
      {"fails", bench.seeks_failures()},
      {"tolerance", bench.tolerance()}};
  for (const Provider& provider : candidate.providers) {
    json["providers"].push_back({{"name", providers::spec_of(provider).ort_name},
                                 {"options", providers::ort_options(provider)}});
  }
  if (const auto plugin = candidate.plugins.find(candidate.providers[0].name);
      plugin != candidate.plugins.end()) {
    json["plugin"] = plugin->second.filename().string();
  }
  return json;
}

std::string note(const decide::Reduction& reduction, const decide::Fault& fault,
                 const Json& about) {
  std::string text =
      fmt::format("{} {} on model.onnx\nONNX Runtime {} on {}, with the options {}\n\n- {}\n",
                  about["providers"][0]["name"].get<std::string>(),
                  fault.actual.empty() ? "fails" : "gives a wrong answer",
                  about["onnxruntime"].get<std::string>(), about["platform"].get<std::string>(),
                  dump_json(about["providers"][0]["options"]), fault.objection);
  if (!reduction.node.empty()) text += "- in the original it starts at " + reduction.node + "\n";
  for (const std::string& line : reduction.notes) text += "- " + line + "\n";
  text +=
      fmt::format(R"(
To reproduce it, with numpy and that provider's onnxruntime package:

    python reproduce.py{}

It exits with 1 if the provider and the unoptimised CPU disagree, 0 if they agree, and 2 if it cannot tell.

model.onnx     the part of the original model that is needed, with its weights
inputs.npz     what the CPU computes at that point of the original
expected.npz   the CPU's outputs
actual.npz     the provider's outputs
case.json      the provider's options and the session's settings

The weights are the original's and the inputs derive from its inputs, so share them as you would those.
)",
                  about.contains("plugin") ? " PATH/TO/" + about["plugin"].get<std::string>() : "");
  return printable(text);
}

void write_files(const decide::Reduction& reduction, const std::string& runtime_version,
                 decide::Bench& bench, const os::Path& folder) {
  const decide::Fault& found = reduction.smallest;
  formats::NamedTensors inputs;
  for (const Input& input : found.shown_by.inputs) {
    if (input.value.kind() == ValueKind::none) continue;
    if (input.value.kind() != ValueKind::tensor) {
      throw Error(ErrorCode::bad_input, fmt::format("input '{}' cannot be saved", input.name),
                  "an .npz file holds only tensors", "report the fault with the whole model");
    }
    inputs.emplace_back(input.name, input.value.tensor());
  }
  formats::write_npz(folder / "inputs.npz", inputs);
  // One file is easier to hand on.
  graph::Document(found.shown_by.model).save(folder / "model.onnx", {.most_inline = 1U << 30U});

  const decide::Case saved{Model::open(folder / "model.onnx"), found.shown_by.inputs};
  const auto fault = bench.fault_in(saved);
  if (!fault) {
    throw Error(
        ErrorCode::run_failed, "the saved model does not show the fault",
        bench.refusal().empty() ? "the provider's answer varies between runs" : bench.refusal(),
        "try again, or report the fault with the whole model");
  }
  formats::write_npz(folder / "expected.npz", tensors_among(saved.model.info(), fault->expected));
  if (!fault->actual.empty())
    formats::write_npz(folder / "actual.npz", tensors_among(saved.model.info(), fault->actual));
  const Json about = case_json(bench, runtime_version);
  write_text(folder / "case.json", dump_json(about, 2) + "\n");
  write_text(folder / "reproduce.py", reproducing_script);
  write_text(folder / "README.txt", note(reduction, *fault, about));
}

}  // namespace

os::Path write_bug_report(const decide::Reduction& reduction, const std::string& runtime_version,
                          decide::Bench& bench, const os::Path& parent) {
  os::Path folder = new_folder(parent, bench.provider().providers.at(0).name);
  try {
    write_files(reduction, runtime_version, bench, folder);
  } catch (...) {
    std::error_code ignored;
    remove_all(folder, ignored);
    throw;
  }
  return folder;
}

}  // namespace ortwise::doctor_checks::with_model
