#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <string>

#include <ortwise/model.hpp>
#include <ortwise/recipe.hpp>

#include "support/graphs.hpp"

// Holds a pass against the unchanged graph, on the newest and the oldest real runtime, with
// optimisation off:
//
//   for_each_case(50, [](Dice& dice) {
//     const Graph graph = ...;
//     const Model changed = expect_rewritten(graph, {"my-pass"}, {{"x", dice.wild({2, 3})}});
//     EXPECT_EQ(count_of(changed, "Pow"), 0);
//   });
namespace ortwise::test {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  /// Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high);
  bool flip() { return between(0, 1) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Spread evenly.
  Tensor floats(const Shape& shape, float low = -1, float high = 1);
  /// Between -`reach` and `reach`. Every other time, a few are NaN or infinite.
  Tensor wild(const Shape& shape, float reach = 1);

 private:
  std::mt19937 engine_;
};

/// The same cases on every run. Stops at the first that fails, and names it.
void for_each_case(unsigned count, const std::function<void(Dice&)>& check);

struct Rewritten {
  Model model;
  std::size_t changes = 0;
};
Rewritten rewritten(const Model& model, const std::vector<Pass>& passes);

/// Nodes of an operator, as ModelInfo names and counts them.
std::size_t count_of(const Model& model, const std::string& op);

/// The same types and shapes, NaN and infinity in the same places, and no element further off than
/// `tolerance` times the largest finite one, or than `tolerance` itself.
void expect_same_answers(const Model& original, const Model& changed, const Inputs& inputs,
                         double tolerance = 1e-5);

/// For passes of the second stage: they get what each runtime's optimiser makes of the graph. Gives
/// the changed model of the newest.
Model expect_same_after_optimising(const Graph& graph, const std::vector<Pass>& passes,
                                   const Inputs& inputs, double tolerance = 1e-5);

/// The pass changes something, and not the answers. Gives the changed model.
Model expect_rewritten(const Graph& graph, const Pass& pass, const Inputs& inputs,
                       double tolerance = 1e-5);

/// The graph is one that the runtime loads, and the pass changes nothing.
void expect_left_alone(const Graph& graph, const Pass& pass);

}  // namespace ortwise::test
