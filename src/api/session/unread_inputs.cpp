#include "api/session/unread_inputs.hpp"

#include <algorithm>

#include "graph/graph.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"
#include "support/base/fork.hpp"

namespace ortwise::session {
namespace {

std::set<std::string> unread_in(const Model& model) {
  std::set<std::string> names;
  if (model.impl().ort_format) return names;
  graph::Document document(model);
  for (const graph::Value* input : document.main().inputs()) {
    if (!input->is_used()) names.insert(input->name);
  }
  return names;
}

}  // namespace

std::optional<Inputs> UnreadInputs::filled_in(const Model& model, const Inputs& inputs) {
  {
    const ForkFence fence;
    const std::scoped_lock lock(mutex_);
    bool lacks_any = false;
    for (const ValueInfo& input : model.info().inputs) {
      if (input.optional || std::ranges::count(inputs, input.name, &Input::name) > 0) continue;
      if (!names_) names_ = unread_in(model);
      if (!names_->contains(input.name)) return std::nullopt;
      lacks_any = true;
    }
    if (!lacks_any) return std::nullopt;
  }
  return model::complete_inputs(model, inputs, {.dynamic_size = 1}).inputs;
}

}  // namespace ortwise::session
