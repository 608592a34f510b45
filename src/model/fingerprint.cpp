#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/error.hpp>

#include "base/fork.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "model/model.hpp"

namespace ortwise::model {
namespace {

constexpr std::string_view cache_kind = "fingerprints";

// Throws if a file has changed. True if any later change will show in its stamp too.
bool check_stamps(const Model::Impl& model) {
  bool settled = true;
  for (const Model::Impl::File& file : model.files) {
    const auto now = os::stamp(file.path);
    if (!now || now->text != file.stamp.text) {
      throw Error(ErrorCode::bad_model, fmt::format("cannot use {} any more", model.display_name),
                  fmt::format("{} was {} after the model was opened", file.path.string(),
                              now ? "changed or replaced" : "removed"),
                  "wait until it is completely written, then open the model again");
    }
    settled = settled && now->settled;
  }
  return settled;
}

std::string hash_file(const os::Path& file) {
  Hasher hasher;
  try {
    os::read_chunks(file, [&](std::span<const std::byte> chunk) { hasher.add(chunk); });
  } catch (const Error& error) {
    throw Error(ErrorCode::bad_model, error.message(), lower(error.cause()), error.remedy());
  }
  return hasher.hex();
}

std::string compute(const Model::Impl& model, const store::Cache& cache) {
  // A hash of each part's hash, so that a graph in memory and in a file come out the same.
  Hasher whole;
  std::string key;
  if (model.file.empty()) {
    key = Hasher().add(model.bytes).hex();
    whole.add_field(key);
  }
  if (model.files.empty()) return whole.hex();

  const bool settled = check_stamps(model);
  for (const Model::Impl::File& file : model.files) key += " " + file.stamp.text;
  if (const auto known = cache.get(cache_kind, key); known && known->is_string()) {
    return known->get<std::string>();
  }
  for (const Model::Impl::File& file : model.files) whole.add_field(hash_file(file.path));
  check_stamps(model);
  if (settled) cache.put(cache_kind, key, whole.hex());
  return whole.hex();
}

}  // namespace

std::string fingerprint(const Model& model, const store::Cache& cache) {
  const Model::Impl& impl = model.impl();
  // Hashing may take seconds, for which no fork should have to wait.
  const auto remembered = [&](std::string computed) {
    const ForkFence fence;
    const std::scoped_lock lock(impl.fingerprint_mutex);
    if (impl.fingerprint.empty()) impl.fingerprint = std::move(computed);
    return impl.fingerprint;
  };
  const std::string known = remembered({});
  return known.empty() ? remembered(compute(impl, cache)) : known;
}

void expect_unchanged(const Model& model) { check_stamps(model.impl()); }

}  // namespace ortwise::model
