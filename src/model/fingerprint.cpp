#include <algorithm>
#include <mutex>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "model/model.hpp"
#include "support/base/fork.hpp"
#include "support/base/hash.hpp"
#include "support/base/text.hpp"
#include "support/store/checksums.hpp"

namespace ortwise::model {
namespace {

// For every model's hashes. Once set, they never change, and are read without it.
std::mutex hashes_mutex;

bool has_changed(const Model::Impl::File& file) {
  const auto now = os::stamp(file.path);
  return !now || now->text != file.stamp.text;
}

// Hashing may take seconds, for which no fork should have to wait. So it holds no lock.
const Model::Impl& hashed(const Model& model, const store::Cache& cache) {
  const Model::Impl& impl = model.impl();
  const auto is_known = [&](std::string fingerprint, std::vector<std::string> hashes) {
    const ForkFence fence;
    const std::scoped_lock lock(hashes_mutex);
    if (impl.fingerprint.empty()) {
      impl.fingerprint = std::move(fingerprint);
      impl.file_hashes = std::move(hashes);
    }
    return !impl.fingerprint.empty();
  };
  if (is_known({}, {})) return impl;
  std::vector<std::string> hashes;
  expect_unchanged(model);
  try {
    for (const auto& file : impl.files) hashes.push_back(store::content_hash(file.path, cache));
  } catch (const Error& error) {
    throw Error(ErrorCode::bad_model, error.message(), lower(error.cause()), error.remedy());
  }
  expect_unchanged(model);
  // A hash of each part's hash, so that a graph in memory and in a file come out the same.
  Hasher whole;
  if (impl.file.empty()) whole.add_field(Hasher().add(impl.bytes).hex());
  for (const std::string& hash : hashes) whole.add_field(hash);
  is_known(whole.hex(), std::move(hashes));
  return impl;
}

}  // namespace

std::string fingerprint(const Model& model, const store::Cache& cache) {
  return hashed(model, cache).fingerprint;
}

std::vector<std::string> file_hashes(const Model& model, const store::Cache& cache) {
  return hashed(model, cache).file_hashes;
}

bool is_unchanged(const Model& model) {
  return std::ranges::none_of(model.impl().files, has_changed);
}

void expect_unchanged(const Model& model) {
  const Model::Impl& impl = model.impl();
  const auto file = std::ranges::find_if(impl.files, has_changed);
  if (file == impl.files.end()) return;
  throw Error(ErrorCode::bad_model, fmt::format("cannot use {} any more", impl.display_name),
              fmt::format("{} was {} after the model was opened", file->path.string(),
                          os::stamp(file->path) ? "changed or replaced" : "removed"),
              "wait until it is completely written, then open the model again");
}

}  // namespace ortwise::model
