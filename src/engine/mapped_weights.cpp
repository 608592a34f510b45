#include "engine/mapped_weights.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>

#include <ortwise/error.hpp>

#include "model/model.hpp"
#include "support/base/hash.hpp"
#include "support/os/file_state.hpp"

namespace ortwise::engine {
namespace {

// Some exporters write a file for each tensor, and each one watched takes a descriptor.
constexpr std::size_t most_watched = 16;

}  // namespace

class MappedWeights::File {
 public:
  File(const os::Path& path, std::string hash)
      : held_(path, os::HeldFile::Watched::yes), hash_(std::move(hash)) {
    const auto state = held_.state().value_or(os::HeldFile::State{});
    size_ = state.size;
    good_time_ = state.modified;
  }

  [[nodiscard]] bool is_intact() {
    const auto now = held_.state();
    if (spoilt_ || (now && now->size != size_)) return false;
    if (!now || now->modified == good_time_) return true;
    Hasher hasher;
    held_.read_chunks([&](auto chunk) { hasher.add(chunk); });
    if (hasher.hex() != hash_) spoilt_ = true;
    if (!spoilt_) good_time_ = now->modified;
    return !spoilt_;
  }

  [[nodiscard]] const os::Path& path() const { return held_.path(); }

 private:
  os::HeldFile held_;
  std::string hash_;
  std::uint64_t size_ = 0;
  std::atomic<std::int64_t> good_time_;
  std::atomic<bool> spoilt_ = false;
};

MappedWeights::MappedWeights(const Model& model, const store::Cache& cache) {
  // The data of a model from bytes is copied.
  if (model.impl().file.empty()) return;
  const auto& files = model.impl().files;
  std::vector<std::size_t> data(files.size() - 1);
  std::iota(data.begin(), data.end(), 1);
  std::ranges::sort(data, std::greater(), [&](std::size_t i) { return files[i].stamp.size; });
  data.resize(std::min(data.size(), most_watched));
  try {
    for (const std::size_t i : data) add(files[i].path, model::file_hashes(model, cache)[i]);
  } catch (const Error& error) {
    model::expect_unchanged(model);
    throw Error(ErrorCode::bad_model, error.message(), error.cause(), error.remedy());
  }
}

void MappedWeights::add(const os::Path& file, std::string hash) {
  files_.push_back(std::make_shared<File>(file, std::move(hash)));
}

void MappedWeights::check() const {
  for (const auto& file : files_) {
    if (file->is_intact()) continue;
    throw Error(ErrorCode::bad_model, "cannot use this session any more",
                file->path().string() + ", which holds its weights, was written to while in use",
                "open the model again; to update such a file, rename a new one over it");
  }
}

}  // namespace ortwise::engine
