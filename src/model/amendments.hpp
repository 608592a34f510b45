#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <ortwise/model.hpp>

#include "support/os/files.hpp"

namespace ortwise::model {

/// The session options of ONNX Runtime that change the model itself. Written into a copy, they
/// reach the worker and every provider, and the copy has its own fingerprint, verdicts and plans.
struct Amendments {
  template <class T>
  using ByName = std::map<std::string, T, std::less<>>;

  /// For initializers and Constant nodes, in subgraphs too. A name that none has is passed over.
  ByName<Tensor> initializers;
  /// Each for one of the main graph's that has external data. They yield to `initializers`.
  ByName<Tensor> external_initializers;
  /// The contents of all of the main graph's data files. They yield to both.
  ByName<std::string_view> data_files;
  /// Where external data lies. Empty: beside the model's file.
  os::Path data_folder;
  /// Sizes for the inputs' dimensions, by denotation in lower case.
  ByName<std::int64_t> denotations;
  /// The sizes that the session gives to named dimensions, with which those must agree.
  ByName<std::int64_t> named_dimensions;
  /// For the weights that come from memory.
  CacheWeights cache_weights = CacheWeights::no;
};

// A copy in memory, or nothing if the amendments do not concern this model. They take no Model,
// since one whose data files exist only in memory cannot be opened. They throw bad_model or
// bad_option.

[[nodiscard]] std::optional<Model> amend_file(const os::Path& file, const Amendments& amendments);
[[nodiscard]] std::optional<Model> amend_bytes(std::string_view bytes,
                                               const Amendments& amendments);

}  // namespace ortwise::model
