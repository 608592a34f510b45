#include "engine/mapped_weights.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>

#include <ortwise/error.hpp>

#include "engine/loading.hpp"
#include "model/model.hpp"
#include "support/base/hash.hpp"
#include "support/os/file_state.hpp"

namespace ortwise::engine {
namespace {

// Some exporters write a file for each tensor, so the smaller ones are watched by name.
constexpr std::size_t most_descriptors = 16;

}  // namespace

class MappedWeights::File {
 public:
  File(const os::Path& path, std::string hash, os::HeldFile::Watched watched)
      : held_(path, watched), hash_(std::move(hash)) {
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
  if (copies_external_data(model)) return;
  const auto& files = model.impl().files;
  std::vector<std::size_t> data(model.info().external_data.size());
  if (data.empty()) return;
  std::iota(data.begin(), data.end(), files.size() - data.size());
  std::ranges::sort(data, std::greater(), [&](std::size_t i) { return files[i].stamp.size; });
  try {
    const auto hashes = model::file_hashes(model, cache);
    for (const std::size_t i : data) add(files[i].path, hashes[i]);
  } catch (const Error& error) {
    model::expect_unchanged(model);
    throw Error(ErrorCode::bad_model, error.message(), error.cause(), error.remedy());
  }
}

void MappedWeights::add(const os::Path& file, std::string hash) {
  using enum os::HeldFile::Watched;
  const auto watched = files_.size() < most_descriptors ? yes : no;
  files_.push_back(std::make_shared<File>(file, std::move(hash), watched));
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
