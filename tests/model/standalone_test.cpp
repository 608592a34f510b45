#include <gmock/gmock.h>

#include "model/bare_runtime.hpp"
#include "model/standalone.hpp"
#include "support/graphs.hpp"

namespace ortwise::test {
namespace {

// The limit stands in for protobuf's 2 GiB.
TEST(Standalone, WeightsThatDoNotFitGoToADataFileOfTheirOwn) {
  const auto filled = [](float value, std::int64_t size) {
    return Tensor::from(std::vector(static_cast<std::size_t>(size), value), {size});
  };
  const Path original = Graph()
                            .input("x", DType::float32, {1})
                            .external_initializer("large", filled(2, 1001), "w.bin")
                            .external_initializer("small", filled(3, 1), "w.bin")
                            .external_initializer("other", filled(5, 1001), "w.bin")
                            .node("Sum", {"x", "large", "small", "other"}, {"y"})
                            .output("y", DType::float32)
                            .save("original/model.onnx");
  model::save_standalone(Model::open(original), scratch() / "split.onnx", 2000);
  model::save_standalone(Model::open(original), scratch() / "whole.onnx");
  remove_all(original.parent_path());

  const Model split = Model::open(scratch() / "split.onnx");
  const Model whole = Model::open(scratch() / "whole.onnx");
  EXPECT_THAT(split.info().external_data, testing::ElementsAre("split.onnx.data"));
  EXPECT_LT(file_size(scratch() / "split.onnx"), 2000U);
  EXPECT_THAT(whole.info().external_data, testing::IsEmpty());
  for (const Model& saved : {split, whole}) {
    const Tensor y = BareSession(saved).run({{"x", filled(1, 1)}}).at(0);
    EXPECT_EQ(std::vector(y.data<float>().begin(), y.data<float>().end()),
              std::vector(1001, 11.0F));
  }
}

}  // namespace
}  // namespace ortwise::test
