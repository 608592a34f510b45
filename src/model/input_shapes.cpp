#include <algorithm>
#include <map>
#include <utility>

#include "model/generation.hpp"

namespace ortwise::model {
namespace {

struct Size {
  std::int64_t value = 0;
  bool guessed = false;
};

// tf2onnx makes up a new name for every dimension that has none.
bool is_anonymous(const Dimension& dimension) {
  return dimension.name.empty() || dimension.name.starts_with("unk__");
}

class Sizes {
 public:
  explicit Sizes(std::int64_t dynamic_size) : dynamic_size_(dynamic_size) {}

  // The first size that is learnt for a dimension stands.
  void learn(const std::string& name, std::int64_t size) { by_name_.emplace(name, Size{size}); }

  void learn(const ValueInfo& input, Role role, const Shape& shape) {
    if (!input.shape || input.shape->size() != shape.size()) return;
    const auto batch = batch_axis(input, role);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Dimension& dimension = (*input.shape)[axis];
      if (dimension.size >= 0) continue;
      if (!dimension.name.empty()) learn(dimension.name, shape[axis]);
      if (axis == batch && !batch_) batch_ = shape[axis];
      by_place_.emplace(std::pair(shape.size(), axis), shape[axis]);
    }
  }

  Size choose(const ValueInfo& input, std::size_t axis, bool is_batch) {
    const Dimension& dimension = (*input.shape)[axis];
    if (dimension.size >= 0) return {dimension.size};
    if (const auto named = by_name_.find(dimension.name); named != by_name_.end()) {
      return named->second;
    }
    Size size{is_batch ? 1 : dynamic_size_, true};
    const auto alike = by_place_.find({input.shape->size(), axis});
    if (is_batch && batch_) {
      size = {*batch_};
    } else if (!is_batch && is_anonymous(dimension) && alike != by_place_.end()) {
      size = {alike->second};
    }
    if (!dimension.name.empty()) by_name_.emplace(dimension.name, size);
    return size;
  }

 private:
  std::int64_t dynamic_size_;
  std::optional<std::int64_t> batch_;
  std::map<std::string, Size> by_name_;
  /// By rank and axis.
  std::map<std::pair<std::size_t, std::size_t>, std::int64_t> by_place_;
};

}  // namespace

ChosenShapes choose_shapes(const std::vector<ValueInfo>& inputs, const std::vector<Role>& roles,
                           const std::vector<std::optional<Shape>>& known, const Recipe& recipe) {
  ChosenShapes chosen{std::vector<Shape>(inputs.size()), std::vector<bool>(inputs.size())};
  std::vector<std::size_t> given;
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (known[i]) {
      chosen.shapes[i] = *known[i];
      given.push_back(i);
    } else if (inputs[i].shape) {
      open.push_back(i);
    } else {
      chosen.shapes[i] = {1, recipe.dynamic_size};
      chosen.guessed[i] = true;
    }
  }

  Sizes sizes(recipe.dynamic_size);
  for (const std::size_t i : given) sizes.learn(inputs[i], roles[i], chosen.shapes[i]);
  for (const auto& [name, size] : recipe.dimensions) {
    if (!name.empty()) sizes.learn(name, size);
  }
  // Highest rank first: [N,3,H,W] shows that N is the batch, which [N] does not.
  std::ranges::sort(open, {}, [&](auto i) { return std::pair(-std::ssize(*inputs[i].shape), i); });
  for (const std::size_t i : open) {
    const auto batch = batch_axis(inputs[i], roles[i]);
    for (std::size_t axis = 0; axis < inputs[i].shape->size(); ++axis) {
      const Size size = sizes.choose(inputs[i], axis, axis == batch);
      chosen.shapes[i].push_back(size.value);
      if (size.guessed) chosen.guessed[i] = true;
    }
  }
  return chosen;
}

}  // namespace ortwise::model
