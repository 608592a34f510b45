#include "engine/mapped_weights.hpp"

#include <algorithm>
#include <atomic>
#include <functional>

#include <ortwise/error.hpp>

#include "model/model.hpp"
#include "support/base/hash.hpp"
#include "support/os/file_state.hpp"
#include "support/store/checksums.hpp"

namespace ortwise::engine {
namespace {

// Some exporters write a file for each tensor, and each one watched takes a descriptor.
constexpr std::size_t most_watched = 16;

}  // namespace

class MappedWeights::File {
 public:
  File(const os::Path& path, std::string hash)
      : held_(path), hash_(std::move(hash)), size_(held_.state().size) {
    good_time_ = held_.state().modified;
  }

  [[nodiscard]] bool is_intact() {
    const os::HeldFile::State now = held_.state();
    if (now.size != size_ || spoilt_) return false;
    if (now.modified == good_time_) return true;
    if (hash_.empty()) return false;
    Hasher hasher;
    held_.read_chunks([&](auto chunk) { hasher.add(chunk); });
    if (hasher.hex() != hash_) spoilt_ = true;
    if (!spoilt_) good_time_ = now.modified;
    return !spoilt_;
  }

  [[nodiscard]] const os::Path& path() const { return held_.path(); }

 private:
  os::HeldFile held_;
  std::string hash_;
  std::uint64_t size_;
  std::atomic<std::int64_t> good_time_;
  std::atomic<bool> spoilt_ = false;
};

MappedWeights::MappedWeights(const Model& model, const store::Cache& cache) {
  // The data of a model from bytes is copied.
  if (model.impl().file.empty()) return;
  std::vector data(model.impl().files.begin() + 1, model.impl().files.end());
  std::ranges::sort(data, std::greater(), [](const auto& file) { return file.stamp.size; });
  data.resize(std::min(data.size(), most_watched));
  try {
    for (const Model::Impl::File& file : data) {
      add(file.path, cache.enabled() ? store::content_hash(file.path, cache) : "");
    }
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
