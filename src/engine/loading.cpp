#include "engine/loading.hpp"

#include <algorithm>
#include <array>

#include "graph/copies.hpp"
#include "model/model.hpp"
#include "support/base/text.hpp"
#include "support/os/system.hpp"

namespace ortwise::engine {
namespace {

// On Windows, ONNX Runtime 1.24 converts a model's own name to the code page, and throws where it
// cannot. The names of folders do no harm.
bool goes_as_bytes(const Model::Impl& source) {
  if (source.file.empty()) return true;
  return os::platform() == "windows" && std::ranges::any_of(source.file.filename().string(),
                                                            [](char c) { return (c & 0x80) != 0; });
}

bool has_subgraphs(const Model& model) {
  return std::ranges::any_of(model.info().operators, [](const auto& entry) {
    constexpr std::array owners{"If", "Loop", "Scan", "SequenceMap", "Search", "Sampling"};
    return std::ranges::any_of(owners, [&](const char* op) { return contains(entry.first, op); });
  });
}

// ONNX Runtime cannot find the data of a model from bytes before 1.21. Handing it the mapped files
// works on every release.
std::vector<os::MappedFile> supply_external_data(const runtime::Runtime& runtime,
                                                 const Model& model, bool hands_over,
                                                 OrtSessionOptions* options) {
  const os::Path& folder = model.impl().data_folder;
  const auto& locations = model.info().external_data;
  std::vector<os::MappedFile> files;
  for (const os::Path location : hands_over ? locations : std::vector<std::string>()) {
    const auto bytes = files.emplace_back(folder / location).text();
    const ORTCHAR_T* name = location.c_str();
    char* data = const_cast<char*>(bytes.data());
    const std::size_t size = bytes.size();
    runtime.check(
        runtime.api().AddExternalInitializersFromFilesInMemory(options, &name, &data, &size, 1));
  }
  if (goes_as_bytes(model.impl()) && !locations.empty()) {
    runtime.check(runtime.api().AddSessionConfigEntry(
        options, "session.model_external_initializers_file_folder_path", folder.string().c_str()));
  }
  return files;
}

// From 1.24 on, each release refuses some of the links of a Hugging Face cache. Ours have been
// checked when the model was opened.
std::optional<Model> acceptable_copy(const runtime::Runtime& runtime, const Model& model) {
  if (runtime::minor_version(runtime.version()) < 24) return std::nullopt;
  try {
    return graph::without_links(model);
  } catch (const std::filesystem::filesystem_error& error) {
    throw runtime::Failure(error.what());
  }
}

}  // namespace

bool copies_external_data(const Model& model) {
  // A subgraph's weights are mapped from their files even when those are handed over.
  if (has_subgraphs(model)) return false;
  // Some exporters write a file for each tensor. Watching them all would slow a small model's
  // calls, while a large one hardly notices, and is dear to copy.
  constexpr std::size_t many_files = 16;
  constexpr std::uint64_t most_copied = std::uint64_t{512} << 20U;
  return model.impl().file.empty() || (model.info().external_data.size() > many_files &&
                                       model.impl().total_bytes <= most_copied);
}

OwnedSession load_model(runtime::Runtime& runtime, const Model& model, OrtSessionOptions* options) {
  const OrtApi& api = runtime.api();
  const bool may_map = model.impl().is_mapped && runtime::minor_version(runtime.version()) >= 21;
  const bool hands_over = !may_map && (goes_as_bytes(model.impl()) || copies_external_data(model));
  const Model loaded = acceptable_copy(runtime, model).value_or(model);
  const Model::Impl& source = loaded.impl();
  // Left alone, ONNX Runtime goes by the file's extension.
  runtime.check(api.AddSessionConfigEntry(options, "session.load_model_format",
                                          source.ort_format ? "ORT" : "ONNX"));
  const auto mapped = supply_external_data(runtime, loaded, hands_over, options);
  std::optional<os::MappedFile> own;
  std::span<const std::byte> bytes = source.bytes;
  if (goes_as_bytes(source) && !source.file.empty()) bytes = own.emplace(source.file).bytes();
  OrtSession* raw = nullptr;
  runtime.check(
      goes_as_bytes(source)
          ? api.CreateSessionFromArray(runtime.env(), bytes.data(), bytes.size(), options, &raw)
          : api.CreateSession(runtime.env(), source.file.c_str(), options, &raw));
  return {raw, api.ReleaseSession};
}

}  // namespace ortwise::engine
