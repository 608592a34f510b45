#pragma once

#include <vector>

#include <ortwise/model.hpp>
#include <ortwise/ortwise.h>

struct ortwise_outputs {
  explicit ortwise_outputs(ortwise::Outputs results);

  std::vector<ortwise_tensor> tensors;

 private:
  void add(const char* name, const ortwise::Value& value);

  ortwise::Outputs results_;
  std::vector<std::vector<ortwise_string>> strings_;
};

namespace ortwise::c {

/// Views the tensors. Those that are named after a sequence or a map are gathered into it.
[[nodiscard]] Inputs read_inputs(const ModelInfo& model, const ortwise_tensor* inputs,
                                 std::size_t count);

}  // namespace ortwise::c
