#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include <ortwise/error.hpp>

#include "model/model.hpp"
#include "support/os/file_state.hpp"

namespace ortwise::model {

/// A model that can be loaded again after its files have been deleted, replaced, moved or touched.
/// Holding it takes neither memory nor descriptors: the files are mapped, and read only if their
/// names no longer lead to the same content. Thread-safe, and good in a forked child.
class HeldModel {
 public:
  /// Throws bad_model if the files have changed already.
  HeldModel(Model model, store::Cache cache);

  /// For its facts and its fingerprint. Its files may be gone.
  [[nodiscard]] const Model& opened() const { return opened_; }

  /// The same graph and weights, fit to be loaded now. Throws bad_model if a file was written to in
  /// place. Lost external data goes to a temporary folder: throws bad_model if the weights may not
  /// be stored, and io if they cannot.
  [[nodiscard]] Model loadable() const;

  /// Gives that to `action`, and does so again if it fails because the files changed meanwhile.
  template <class Action>
  auto use(Action action) const {
    const Model model = loadable();
    try {
      return action(model);
    } catch (const Error&) {
      if (is_unchanged(model)) throw;
    }
    return action(loadable());
  }

 private:
  [[nodiscard]] std::shared_ptr<const Model::Impl> restore() const;
  void read_held(std::size_t file, const os::HeldFile::Reader& use) const;

  Model opened_;
  store::Cache cache_;
  /// In the order of the model's files.
  std::vector<os::HeldFile> files_;
  std::vector<std::string> hashes_;

  mutable std::mutex mutex_;
  /// Shared by the engines that were built from it.
  mutable std::weak_ptr<const Model::Impl> restored_;
};

}  // namespace ortwise::model
