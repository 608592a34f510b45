#include <chrono>
#include <thread>

#include <gmock/gmock.h>

#include "model/bare_runtime.hpp"
#include "model/inputs.hpp"
#include "model/model.hpp"
#include "support/base/tensors.hpp"
#include "support/graphs.hpp"

namespace ortwise::test {
namespace {

using enum DType;
using testing::AllOf;
using testing::HasSubstr;

Graph relu() {
  return Graph().input("x", float32, {1}).node("Relu", {"x"}, {"y"}).output("y", float32);
}

Graph weighted(float weight) {
  return relu().external_initializer("w", Tensor::from(std::vector{weight}, {1}), "w.bin");
}

template <class Exception, class Action>
bool passes(Action action) {
  try {
    action();
    return true;
  } catch (const Exception&) {
    return false;
  }
}

void wait_until_settled(const Path& file) {
  while (!os::stamp(file)->settled) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

TEST(Fingerprint, DependsOnGraphAndWeightsAndNotOnThePlace) {
  const std::string first = Model::open(weighted(1).save("a/one.onnx")).fingerprint();
  EXPECT_EQ(Model::open(weighted(1).save("b/two.onnx")).fingerprint(), first);
  EXPECT_EQ(Model::from_bytes(weighted(1).bytes(), scratch() / "a").fingerprint(), first);
  EXPECT_NE(Model::open(weighted(2).save("a/one.onnx")).fingerprint(), first);
  EXPECT_NE(Model::open(weighted(1).opset(16).save("a/one.onnx")).fingerprint(), first);
  EXPECT_EQ(Model::from_bytes(relu().bytes()).fingerprint(),
            Model::open(relu().save()).fingerprint());
}

TEST(Fingerprint, IsRememberedUntilAFileChanges) {
  const Path file = weighted(1).save();
  wait_until_settled(file);
  const store::Cache cache;
  const Model model = Model::open(file);
  const std::string first = model::fingerprint(model, cache);
  // Hashing again would publish a new record in its place.
  const Path record = *std::filesystem::directory_iterator(cache.root() / "fingerprints");
  const std::string record_stamp = os::stamp(record)->text;
  EXPECT_EQ(model::fingerprint(Model::open(file), cache), first);
  EXPECT_EQ(os::stamp(record)->text, record_stamp);

  const auto modified = last_write_time(scratch() / "w.bin");
  last_write_time(write_file("w.bin", "four"), modified);
  EXPECT_NE(model::fingerprint(Model::open(file), cache), first);
  EXPECT_EQ(model::fingerprint(model, store::Cache(false)), first);
}

TEST(Fingerprint, IsRefusedForAModelThatChangedAfterOpening) {
  const Model model = Model::open(weighted(1).save());
  model::expect_unchanged(model);
  write_file("w.bin", "longer");
  EXPECT_THAT(error_of([&] { (void)model.fingerprint(); }).cause(), HasSubstr("w.bin was changed"));
  remove(scratch() / "model.onnx");
  EXPECT_THAT(error_of([&] { model::expect_unchanged(model); }).cause(), HasSubstr("removed"));
}

TEST(Versions, AreRefusedExactlyWhereTheRealRuntimesRefuseThem) {
  std::vector<Graph> graphs;
  for (int ir = 9; ir <= 15; ++ir) graphs.push_back(relu().ir_version(ir));
  for (int opset = 20; opset <= 29; ++opset) graphs.push_back(relu().opset(opset));
  for (int ml = 5; ml <= 6; ++ml) graphs.push_back(relu().opset(ml, "ai.onnx.ml"));
  std::vector runtimes{"oldest", "cpu"};
  if (!on_windows()) runtimes.insert(runtimes.end(), {"openvino", "webgpu"});
  for (const char* runtime : runtimes) {
    const std::string version = version_of(runtime);
    for (const Graph& graph : graphs) {
      const Model model = Model::from_bytes(graph.bytes());
      EXPECT_EQ(passes<Error>([&] { model::expect_supported(model, version); }),
                passes<std::runtime_error>(
                    [&] { const BareSession session(model, {.runtime = runtime}); }))
          << version << ", IR " << model.info().ir_version << ", opset " << model.info().opset;
    }
  }
}

TEST(Versions, NameTheReleaseThatWouldDo) {
  const Model model = Model::from_bytes(relu().ir_version(11).opset(24).bytes());
  const Error error = error_of([&] { model::expect_supported(model, "1.19.2"); });
  EXPECT_EQ(error.code(), ErrorCode::bad_model);
  EXPECT_THAT(error.cause(), AllOf(HasSubstr("IR version 11 and opset 24"), HasSubstr("opset 21")));
  EXPECT_THAT(error.remedy(), HasSubstr("1.24 or newer"));

  const Model future = Model::from_bytes(relu().opset(99).bytes());
  EXPECT_THAT(error_of([&] { model::expect_supported(future, "1.31.0"); }).remedy(),
              HasSubstr("newer than 1.32"));
  for (const char* unknown : {"1.33.0", "2.0.0", "dev"}) {
    EXPECT_NO_THROW(model::expect_supported(future, unknown));
  }
}

}  // namespace
}  // namespace ortwise::test
