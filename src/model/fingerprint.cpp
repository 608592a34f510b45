#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "model/model.hpp"
#include "support/base/fork.hpp"
#include "support/base/hash.hpp"
#include "support/base/text.hpp"
#include "support/store/checksums.hpp"

namespace ortwise::model {
namespace {

void check_stamps(const Model::Impl& model) {
  for (const Model::Impl::File& file : model.files) {
    const auto now = os::stamp(file.path);
    if (!now || now->text != file.stamp.text) {
      throw Error(ErrorCode::bad_model, fmt::format("cannot use {} any more", model.display_name),
                  fmt::format("{} was {} after the model was opened", file.path.string(),
                              now ? "changed or replaced" : "removed"),
                  "wait until it is completely written, then open the model again");
    }
  }
}

std::string compute(const Model::Impl& model, const store::Cache& cache) {
  // A hash of each part's hash, so that a graph in memory and in a file come out the same.
  Hasher whole;
  if (model.file.empty()) whole.add_field(Hasher().add(model.bytes).hex());
  check_stamps(model);
  try {
    for (const auto& file : model.files) whole.add_field(store::content_hash(file.path, cache));
  } catch (const Error& error) {
    throw Error(ErrorCode::bad_model, error.message(), lower(error.cause()), error.remedy());
  }
  check_stamps(model);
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
