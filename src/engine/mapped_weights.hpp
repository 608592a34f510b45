#pragma once

#include <memory>
#include <string>
#include <vector>

#include <ortwise/model.hpp>

#include "support/store/records.hpp"

namespace ortwise::engine {

/// The files that ONNX Runtime keeps mapped for a session. Writing into one would change the
/// answers, and cutting it short would end the process. Renaming over it or deleting it is safe.
class MappedWeights {
 public:
  MappedWeights() = default;
  /// The model's external data. Call it before loading. Throws bad_model.
  MappedWeights(const Model& model, const store::Cache& cache);

  /// `hash` tells a file that was only touched from one that was changed.
  void add(const os::Path& file, std::string hash);

  /// Throws bad_model. Thread-safe.
  void expect_intact() const {
    if (!files_.empty()) check();
  }

 private:
  class File;
  void check() const;

  std::vector<std::shared_ptr<File>> files_;
};

}  // namespace ortwise::engine
