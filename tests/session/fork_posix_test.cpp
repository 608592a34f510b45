#include <latch>
#include <optional>
#include <thread>

#include <gmock/gmock.h>

#include <ortwise/ortwise.hpp>

#include "forking.hpp"
#include "support/base/fork.hpp"
#include "support/graphs.hpp"
#include "support/os/library.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Session open_negation() {
  const Path file = Graph()
                        .input("x", DType::float32, {1})
                        .node("Neg", {"x"}, {"y"})
                        .output("y", DType::float32, {1})
                        .save();
  return Session::open(file, {.providers = {"cpu"},
                              .session = {.intra_op_threads = 3},
                              .runtime = {.path = real_runtime("cpu")}});
}

float negated(const Session& session, float value) {
  const Outputs outputs = session.run({{"x", Tensor::from(std::vector{value}, {1})}});
  return outputs[0].data<float>()[0];
}

TEST(Fork, AChildUsesAndReleasesWhatItInherits) {
  std::optional<Session> used = open_negation();
  std::optional<Binding> binding = used->bind();
  binding->input(0).mutable_data<float>()[0] = 4;
  const Outputs before = binding->run();
  in_child([&] {
    EXPECT_EQ(negated(*used, 1), -1);
    const Outputs after = binding->run();
    EXPECT_THAT(after[0].data<float>(), ElementsAre(-4));
    EXPECT_THAT(before[0].data<float>(), ElementsAre(-4));
    binding.reset();
    used.reset();
    EXPECT_EQ(negated(open_negation(), 2), -2);
  });
  in_child([&] {
    binding.reset();
    used.reset();
  });
  EXPECT_EQ(negated(*used, 3), -3);
}

TEST(Fork, AChildSaysSoIfTheModelWasOverwrittenInPlace) {
  const Session session = open_negation();
  resize_file(scratch() / "model.onnx", 0);
  in_child([&] {
    EXPECT_THAT(error_of([&] { negated(session, 1); }).what(),
                testing::AllOf(HasSubstr("forked"), HasSubstr("in place")));
  });
  EXPECT_EQ(negated(session, 1), -1);
}

TEST(Fork, MayForkWhileAnotherThreadListsTheLibraries) {
  const std::jthread lister([](const std::stop_token& stop) {
    while (!stop.stop_requested()) static_cast<void>(os::loaded_libraries());
  });
  for (int round = 0; round < 100 && !HasFailure(); ++round) {
    in_child([] { EXPECT_FALSE(os::loaded_libraries().empty()); });
  }
}

TEST(Fork, AChildRefusesIfALoadOutlastedTheWait) {
  const Session session = open_negation();
  std::latch fenced(1);
  std::latch forked(1);
  const std::jthread loader([&] {
    const ForkFence fence;
    fenced.count_down();
    forked.wait();
  });
  fenced.wait();
  in_child([&] {
    EXPECT_THAT(error_of([&] { negated(session, 1); }).cause(), HasSubstr("another thread"));
    EXPECT_THAT(error_of(open_negation).cause(), HasSubstr("another thread"));
  });
  forked.count_down();
}

}  // namespace
}  // namespace ortwise::test
