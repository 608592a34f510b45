#include "graph/harness.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <gtest/gtest.h>

#include "graph/passes.hpp"
#include "kernels/operators.hpp"
#include "model/bare_runtime.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::test {
namespace {

void expect_close(const Tensor& want, const Tensor& got, double tolerance) {
  ASSERT_EQ(got.dtype(), want.dtype());
  ASSERT_EQ(got.shape(), want.shape());
  double largest = 1;
  for (std::size_t i = 0; i < want.size(); ++i) {
    const double element = element_at(want, i);
    if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
  }
  const double limit = is_floating(want.dtype()) ? tolerance * largest : 0;
  for (std::size_t i = 0; i < want.size(); ++i) {
    const double wanted = element_at(want, i);
    const double found = element_at(got, i);
    if (wanted == found || std::abs(wanted - found) <= limit) continue;
    if (std::isnan(wanted) && std::isnan(found)) continue;
    FAIL() << "element " << i << " of " << shape_text(want.shape()) << " is " << found << ", not "
           << wanted;
  }
}

}  // namespace

std::int64_t Dice::between(std::int64_t low, std::int64_t high) {
  // The standard's distributions differ between libraries; its engines do not.
  return low + static_cast<std::int64_t>(engine_()) % (high - low + 1);
}

Tensor Dice::floats(const Shape& shape, float low, float high) {
  constexpr std::int64_t steps = 1 << 23;
  Tensor tensor = Tensor::zeros(DType::float32, shape);
  for (float& element : tensor.mutable_data<float>()) {
    element = low + (high - low) * (static_cast<float>(between(0, steps - 1)) + 0.5F) / steps;
  }
  return tensor;
}

Tensor Dice::wild(const Shape& shape, float reach) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Tensor tensor = floats(shape, -reach, reach);
  if (flip() || tensor.size() == 0) return tensor;
  const auto elements = tensor.mutable_data<float>();
  for (const float special : {infinity, -infinity, std::nanf("")}) {
    elements[static_cast<std::size_t>(between(0, std::ssize(elements) - 1))] = special;
  }
  return tensor;
}

void for_each_case(unsigned count, const std::function<void(Dice&)>& check) {
  for (unsigned seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("case " + std::to_string(seed));
    Dice dice(seed);
    try {
      check(dice);
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

Rewritten rewritten(const Model& model, const std::vector<Pass>& passes) {
  graph::Document document(model);
  const std::size_t changes = graph::apply(passes, document, model);
  return {document.to_model(), changes};
}

std::size_t count_of(const Model& model, const std::string& op) {
  const auto found = model.info().operators.find(op);
  return found != model.info().operators.end() ? found->second : 0;
}

Model expect_same_after_optimising(const Graph& graph, const std::vector<Pass>& passes,
                                   const Inputs& inputs, double tolerance) {
  const Model original = Model::from_bytes(graph.bytes());
  const std::vector<Tensor> want = BareSession(original).run(inputs);
  Model changed = original;
  for (const char* runtime : {"oldest", "cpu"}) {
    SCOPED_TRACE(runtime);
    const Path file = scratch() / "optimised.onnx";
    const BareSession saves(original, {.runtime = runtime, .save_as = file, .optimise = true});
    graph::Document document(Model::open(file));
    graph::apply(passes, document, original);
    changed = document.to_model();
    const std::vector<Tensor> got =
        BareSession(changed, {.runtime = runtime, .add_operators = kernels::register_operators})
            .run(inputs);
    for (std::size_t i = 0; i < want.size(); ++i) expect_close(want[i], got.at(i), tolerance);
  }
  return changed;
}

void expect_same_answers(const Model& original, const Model& changed, const Inputs& inputs,
                         double tolerance) {
  for (const char* runtime : {"cpu", "oldest"}) {
    SCOPED_TRACE(runtime);
    const std::vector<Tensor> want = BareSession(original, {.runtime = runtime}).run(inputs);
    const std::vector<Tensor> got = BareSession(changed, {.runtime = runtime}).run(inputs);
    ASSERT_EQ(got.size(), want.size());
    for (std::size_t i = 0; i < want.size(); ++i) {
      const std::string& name = original.info().outputs[i].name;
      SCOPED_TRACE("output " + name);
      EXPECT_EQ(changed.info().outputs[i].name, name);
      expect_close(want[i], got[i], tolerance);
    }
  }
}

Model expect_rewritten(const Graph& graph, const Pass& pass, const Inputs& inputs,
                       double tolerance) {
  const Model original = Model::from_bytes(graph.bytes());
  const Rewritten result = rewritten(original, {pass});
  EXPECT_GT(result.changes, 0) << pass.name << " changed nothing";
  expect_same_answers(original, result.model, inputs, tolerance);
  return result.model;
}

void expect_left_alone(const Graph& graph, const Pass& pass) {
  const Model original = Model::from_bytes(graph.bytes());
  const BareSession loads(original);
  const Rewritten result = rewritten(original, {pass});
  EXPECT_EQ(result.changes, 0);
  EXPECT_EQ(result.model.info().operators, rewritten(original, {}).model.info().operators);
}

}  // namespace ortwise::test
