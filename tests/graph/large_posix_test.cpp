#include <sys/resource.h>

#include <fstream>

#include <gmock/gmock.h>

#include "graph/encoded.hpp"
#include "graph/graph.hpp"
#include "support/graphs.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

long peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

TEST(Document, LeavesThreeGigabytesOfWeightsInTheirFile) {
  constexpr std::int64_t huge = 700'000'000;
  constexpr std::int64_t large = 80'000'000;
  const Path data = write_file("w.bin", "");
  resize_file(data, 4 * (huge + large - 1));
  const float last = 7;
  std::ofstream(data, std::ios::app).write(reinterpret_cast<const char*>(&last), sizeof last);
  const Graph nodes = Graph()
                          .node("ReduceMax", {"huge"}, {"a"})
                          .node("Add", {"a", "large"}, {"y"})
                          .output("y", DType::float32);
  const std::string weights = field(5, external_floats("huge", huge, "w.bin", 0)) +
                              field(5, external_floats("large", large, "w.bin", 4 * huge));
  const Model model = Model::open(write_file("model.onnx", nodes.text() + field(7, weights)));
  const long before = peak_megabytes();

  graph::Document document(model);
  graph::Graph& main = document.main();
  EXPECT_EQ(main.find("large")->weight->tensor().data<float>().back(), last);
  EXPECT_GT(document.to_model().info().weight_bytes, 3'000'000'000U);

  main.replace(main.find("huge"), main.add_weight("new", main.find("huge")->weight->tensor()));
  EXPECT_THAT(error_of([&] { (void)document.to_model(); }).cause(), testing::HasSubstr("2 GiB"));

  main.replace(main.find("a"), main.add_weight("zero", Tensor::zeros(DType::float32, {1})));
  // The weight above keeps the file mapped, so the copy is made from a document of its own.
  graph::Document(document.to_model()).save(scratch() / "saved.onnx", {.durable = false});
  EXPECT_EQ(file_size(scratch() / "saved.onnx.data"), 4 * large);
  const graph::Document saved(Model::open(scratch() / "saved.onnx"));
  EXPECT_EQ(saved.main().find("large")->weight->tensor().data<float>().back(), last);
  EXPECT_LT(peak_megabytes() - before, 100);
}

}  // namespace
}  // namespace ortwise::test
