#include <array>
#include <atomic>
#include <cstdlib>
#include <numeric>
#include <set>
#include <thread>

#include <gmock/gmock.h>

#include <ortwise/ortwise.hpp>

#include "fake_ort/fake.hpp"
#include "support/graphs.hpp"
#include "support/os/system.hpp"
#include "support/support.hpp"

namespace {

thread_local bool counting = false;
thread_local std::size_t allocations = 0;

// ONNX Runtime allocates in every run, so only the calls from this executable count.
void* allocate(std::size_t size, const void* caller) {
  using ortwise::test::module_of;
  if (counting && module_of(caller) == module_of(reinterpret_cast<const void*>(&allocate))) {
    ++allocations;
  }
  void* block = std::malloc(std::max<std::size_t>(size, 1));  // NOLINT(*-no-malloc)
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

}  // namespace

// NOLINTBEGIN(*-no-malloc)
void* operator new(std::size_t size) { return allocate(size, __builtin_return_address(0)); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(std::max<std::size_t>(size, 1));
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
// NOLINTEND(*-no-malloc)

namespace ortwise::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr DType f32 = DType::float32;
constexpr DType i64 = DType::int64;

Tensor floats(std::vector<float> values) {
  const Shape shape{std::ssize(values)};
  return Tensor::from(std::move(values), shape);
}

Tensor ints(Ints values) {
  const Shape shape{std::ssize(values)};
  return Tensor::from(std::move(values), shape);
}

std::vector<float> read(const Tensor& tensor) {
  const Tensor copy = tensor.clone();
  return {copy.data<float>().begin(), copy.data<float>().end()};
}

void fill(Tensor& tensor, float value) { std::ranges::fill(tensor.mutable_data<float>(), value); }

// y = 2x
Graph doubler() {
  return Graph().input("x", f32, {"n"}).node("Add", {"x", "x"}, {"y"}).output("y", f32, {"n"});
}

// y = Reshape(2x, to)
Graph reshaper(const Type& declared) {
  return Graph()
      .input("x", f32, {6})
      .input("to", i64, {2})
      .node("Add", {"x", "x"}, {"twice"})
      .node("Reshape", {"twice", "to"}, {"y"})
      .output("y", declared);
}

Session open(const Graph& graph, Options options = {}) {
  if (options.providers.empty()) options.providers = {"cpu"};
  return Session::open(graph.save(), options);
}

std::size_t steady_allocations(const std::function<void()>& step) {
  for (int i = 0; i < 12; ++i) step();
  allocations = 0;
  counting = true;
  for (int i = 0; i < 20; ++i) step();
  counting = false;
  return allocations;
}

void expect_shapes_to_follow(Binding binding) {
  fill(binding.input("x"), 1);
  for (const Ints& to : {Ints{2, 3}, {2, 3}, {2, 3}, {3, 2}, {3, 2}, {6, 1}, {2, 3}}) {
    std::ranges::copy(to, binding.input("to").mutable_data<std::int64_t>().begin());
    const Outputs outputs = binding.run();
    EXPECT_EQ(outputs[0].shape(), to);
    EXPECT_THAT(read(outputs[0]), Each(2));
  }
}

class HotPath : public testing::TestWithParam<const char*> {
  void SetUp() override { os::set_variable("ORTWISE_RUNTIME_PATH", real_runtime(GetParam())); }
};

INSTANTIATE_TEST_SUITE_P(On, HotPath, testing::Values("cpu", "oldest"),
                         [](const auto& test) { return std::string(test.param); });

TEST_P(HotPath, SteadyStateAllocatesNothing) {
  const Session session = open(doubler());
  Binding binding = session.bind({{"x", {100000}}});
  const Inputs inputs{{"x", floats({1, 2})}};
  const std::stop_source source;
  Outputs kept;
  EXPECT_EQ(steady_allocations([&] { binding.run(); }), 0);
  EXPECT_EQ(steady_allocations([&] { kept = binding.run({.stop = source.get_token()}); }), 0);
  EXPECT_EQ(steady_allocations([&] { binding.input("x") = binding.run()["y"]; }), 0);
  EXPECT_EQ(steady_allocations([&] { kept = session.run(inputs); }), 0);
  EXPECT_GT(steady_allocations([&] { (void)kept[0].clone(); }), 0) << "the counter is dead";

  Binding open_shape = open(reshaper(tensor_type(f32))).bind();
  open_shape.input("to") = ints({2, 3});
  EXPECT_EQ(steady_allocations([&] { open_shape.run(); }), 0);
}

TEST_P(HotPath, TinyInputsThatMoveAreSeenAndAllocateNothing) {
  const Session session = open(doubler());
  const std::array<Inputs, 2> calls{Inputs{{"x", floats({1, 2})}}, Inputs{{"x", floats({3, 4})}}};
  std::size_t turn = 0;
  EXPECT_EQ(steady_allocations([&] { session.run(calls.at(turn++ % 2)); }), 0);
  const Outputs first = session.run(calls[0]);
  EXPECT_THAT(read(session.run(calls[1])[0]), ElementsAre(6, 8));
  EXPECT_THAT(read(first[0]), ElementsAre(2, 4));
  EXPECT_THAT(read(calls[0][0].value.tensor()), ElementsAre(1, 2));
}

TEST_P(HotPath, HeldResultsNeverChange) {
  const Session session = open(doubler());
  Binding binding = session.bind({{"x", {2}}});
  const std::array<std::function<Outputs()>, 2> ways{
      [&] { return binding.run(); }, [&] { return session.run({{"x", binding.input(0)}}); }};
  for (const auto& run : ways) {
    std::vector<Outputs> results;
    std::vector<Tensor> tensors;
    for (int i = 0; i < 10; ++i) {
      fill(binding.input(0), static_cast<float>(i));
      results.push_back(run());
      tensors.push_back(run()[0]);
      fill(binding.input(0), -1);
      EXPECT_THAT(read(run()[0]), Each(-2));
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      EXPECT_THAT(read(results[i][0]), Each(2 * i));
      EXPECT_THAT(read(tensors[i]), Each(2 * i));
    }
  }
}

TEST_P(HotPath, ChangedInputsAreSeen) {
  const Session session = open(doubler());
  Binding binding = session.bind({{"x", {2}}});
  EXPECT_THAT(read(binding.run()[0]), ElementsAre(0, 0));
  binding.input(0) = floats({1, 2});
  EXPECT_THAT(read(binding.run()[0]), ElementsAre(2, 4));
  binding.input(0) = binding.run()[0];
  EXPECT_THAT(read(binding.run()[0]), ElementsAre(4, 8));

  // The same address, with other values and then another shape.
  std::array values{1.F, 2.F, 3.F};
  const auto run = [&](std::size_t count) {
    const auto part = std::span(values).first(count);
    return read(session.run({{"x", Tensor::view(part, {std::ssize(part)})}})[0]);
  };
  EXPECT_THAT(run(2), ElementsAre(2, 4));
  values[0] = 5;
  EXPECT_THAT(run(2), ElementsAre(10, 4));
  EXPECT_THAT(run(3), ElementsAre(10, 4, 6));
  EXPECT_THAT(run(0), IsEmpty());
}

TEST_P(HotPath, InputsThatTradePlacesGiveTheirOwnShapes) {
  const Session session = open(Graph()
                                   .input("a", f32, {"p", "q"})
                                   .input("b", f32, {"r", "s"})
                                   .node("Neg", {"a"}, {"y"})
                                   .output("y", f32, {"p", "q"}));
  const Tensor wide = Tensor::zeros(f32, {2, 3});
  const Tensor tall = Tensor::zeros(f32, {3, 2});
  EXPECT_EQ(session.run({{"a", wide}, {"b", tall}})[0].shape(), wide.shape());
  EXPECT_EQ(session.run({{"b", wide}, {"a", tall}})[0].shape(), tall.shape());
}

TEST_P(HotPath, ChangedStringsAreSeen) {
  Binding binding = open(Graph()
                             .input("x", DType::string, {1})
                             .node("Identity", {"x"}, {"y"})
                             .output("y", DType::string, {1}))
                        .bind();
  binding.input(0).mutable_data<std::string>()[0] = "one";
  const Outputs first = binding.run();
  binding.input(0).mutable_data<std::string>()[0] = "two";
  EXPECT_EQ(binding.run()[0].data<std::string>()[0], "two");
  EXPECT_EQ(first[0].data<std::string>()[0], "one");
}

TEST_P(HotPath, ASizeMayDependOnTheData) {
  const CapturedLog log;
  // The second signature lies, as exported ones do.
  for (const Dim& declared : {unknown_dim, Dim("n")}) {
    const Session session = open(Graph()
                                     .input("x", f32, {"n"})
                                     .node("NonZero", {"x"}, {"y"})
                                     .output("y", i64, {1, declared}));
    Binding binding = session.bind({{"x", {4}}});
    for (const int count : {2, 2, 2, 3, 0, 0, 4, 1}) {
      fill(binding.input(0), 0);
      std::fill_n(binding.input(0).mutable_data<float>().begin(), count, 1.F);
      Ints expected(static_cast<std::size_t>(count));
      std::iota(expected.begin(), expected.end(), 0);
      for (const Outputs& outputs : {binding.run(), session.run({{"x", binding.input(0)}})}) {
        EXPECT_THAT(outputs[0].shape(), ElementsAre(1, count));
        EXPECT_TRUE(std::ranges::equal(outputs[0].data<std::int64_t>(), expected));
      }
    }
  }
  EXPECT_THAT(log.lines, IsEmpty());
}

TEST_P(HotPath, AShapeMayChangeWhileTheSizeDoesNot) {
  expect_shapes_to_follow(open(reshaper(tensor_type(f32))).bind());
  expect_shapes_to_follow(open(reshaper(tensor_type(f32, {"rows", "columns"}))).bind());
}

TEST_P(HotPath, AnOutputMayBeAnInputOrAnInitializer) {
  const Session session = open(doubler()
                                   .initializer("fixed", floats({7}))
                                   .input("preset", f32, {1})
                                   .initializer("preset", floats({8}))
                                   .output("x", f32, {"n"})
                                   .output("fixed", f32, {1})
                                   .output("preset", f32, {1}));
  Binding binding = session.bind({{"x", {1}}, {"preset", {1}}});
  std::vector<Outputs> held;
  for (const float value : {1.F, 2.F, 3.F}) {
    fill(binding.input("x"), value);
    fill(binding.input("preset"), value);
    Tensor scribbled = binding.run()["fixed"];
    fill(scribbled, -1);
    held.push_back(binding.run());
    held.push_back(session.run({{"x", binding.input(0)}, {"preset", binding.input(1)}}));
  }
  for (std::size_t i = 0; i < held.size(); ++i) {
    EXPECT_THAT(read(held[i]["x"]), Each(1 + (i / 2)));
    EXPECT_THAT(read(held[i]["preset"]), Each(1 + (i / 2)));
    EXPECT_THAT(read(held[i]["fixed"]), Each(7));
  }
  EXPECT_THAT(read(session.bind({{"x", {1}}}).run()["preset"]), Each(8));
}

TEST_P(HotPath, OutputsAndBindingsOutliveTheSession) {
  const Tensor tensor = open(doubler()).run({{"x", floats({1, 2})}})[0];
  std::optional binding = open(doubler()).bind({{"x", {1}}});
  fill(binding->input(0), 4);
  const Outputs outputs = binding->run();
  binding.reset();
  EXPECT_THAT(read(tensor), ElementsAre(2, 4));
  EXPECT_THAT(read(outputs["y"]), ElementsAre(8));
}

TEST_P(HotPath, ManyThreadsShareASession) {
  const Session session = open(doubler());
  std::atomic<int> wrong = 0;
  const auto call = [&](int caller) {
    for (int i = 0; i < 200; ++i) {
      Binding binding = session.bind({{"x", {1 + (i / 50)}}});
      const auto value = static_cast<float>((1000 * caller) + i);
      fill(binding.input(0), value);
      const Tensor bound = binding.run()[0];
      const Tensor plain = session.run({{"x", binding.input(0)}})[0];
      std::this_thread::yield();
      if (read(bound).back() != 2 * value || read(plain) != read(bound)) ++wrong;
    }
  };
  {
    std::array<std::jthread, 12> callers;
    for (int caller = 0; auto& thread : callers) thread = std::jthread(call, caller++);
  }
  EXPECT_EQ(wrong, 0);
}

TEST_P(HotPath, ARunCanBeStopped) {
  const Graph body = Graph()
                         .input("step", i64, {})
                         .input("go", DType::boolean, {})
                         .input("before", f32, {1})
                         .node("Identity", {"go"}, {"go_on"})
                         .node("Neg", {"before"}, {"after"})
                         .output("go_on", DType::boolean, {})
                         .output("after", f32, {1});
  Binding binding = open(Graph()
                             .input("steps", i64, {})
                             .initializer("start", floats({1}))
                             .node("Loop", {"steps", "", "start"}, {"y"}, {{"body", body}})
                             .output("y", f32, {1}))
                        .bind();
  const CapturedLog log;
  std::int64_t& steps = binding.input(0).mutable_data<std::int64_t>()[0];
  const auto code_of = [&](const RunOptions& options) {
    steps = 1;
    EXPECT_THAT(read(binding.run()[0]), ElementsAre(-1));
    steps = INT64_MAX;
    return error_of([&] { binding.run(options); }).code();
  };
  const auto now = std::chrono::steady_clock::now;
  EXPECT_EQ(code_of({.deadline = now() + 50ms}), ErrorCode::deadline_exceeded);
  EXPECT_EQ(code_of({.deadline = now() - 1s}), ErrorCode::deadline_exceeded);
  std::stop_source source;
  const std::jthread stopper([&] {
    std::this_thread::sleep_for(50ms);
    source.request_stop();
  });
  EXPECT_EQ(code_of({.stop = source.get_token()}), ErrorCode::cancelled);
  EXPECT_EQ(code_of({.stop = source.get_token()}), ErrorCode::cancelled);
  steps = 2;
  const RunOptions never{.deadline = std::chrono::steady_clock::time_point::max()};
  EXPECT_THAT(read(binding.run(never)[0]), ElementsAre(1));
  EXPECT_THAT(log.lines, IsEmpty());
}

TEST(Binding, ReadsInputsInPlace) {
  const FakeRuntime fake;
  const Session session = open(doubler(), {.runtime = {.path = fake.path()}, .verify = false});
  Binding binding = session.bind({{"x", {2}}});
  const std::array values{1.F, 2.F};
  binding.run();
  session.run({{"x", Tensor::view(values, {2})}});
  const auto runs = fake.cpu_runs();
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[0]["input_address"],
            reinterpret_cast<std::uintptr_t>(binding.input(0).bytes().data()));
  EXPECT_EQ(runs[1]["input_address"], reinterpret_cast<std::uintptr_t>(values.data()));
}

TEST(Binding, BuffersAreKeptForRecentShapesOnly) {
  const Session session = open(doubler(), {.verify = false});
  const auto bind_and_run = [&] { session.bind({{"x", {2}}}).run(); };
  const auto cost = [&] {
    allocations = 0;
    counting = true;
    bind_and_run();
    counting = false;
    return allocations;
  };
  const auto use_other_shapes = [&](int count) {
    for (int size = 3; size < 3 + count; ++size) session.bind({{"x", {size}}}).run();
  };
  bind_and_run();
  const std::size_t reused = cost();
  use_other_shapes(15);
  EXPECT_EQ(cost(), reused);
  use_other_shapes(16);
  EXPECT_GT(cost(), reused);
}

TEST(Binding, ReusedInputsStartAsZerosAndSpareWhatIsHeld) {
  const Session session = open(doubler());
  Tensor held = session.bind({{"x", {2}}}).input(0);
  fill(held, 3);
  for (int i = 0; i < 2; ++i) {
    Binding binding = session.bind({{"x", {2}}});
    EXPECT_THAT(read(binding.run()[0]), Each(0));
    fill(binding.input(0), 5);
  }
  EXPECT_THAT(read(held), Each(3));
}

TEST(Binding, MistakesAreExplained) {
  const Session session = open(doubler());
  const auto refusal = [&](const std::map<std::string, Shape>& shapes, const Names& kept = {}) {
    return std::string(error_of([&] { (void)session.bind(shapes, kept); }).what());
  };
  EXPECT_THAT(refusal({}), HasSubstr("no shape was given"));
  EXPECT_THAT(refusal({{"z", {1}}}), HasSubstr("no input 'z'"));
  EXPECT_THAT(refusal({{"x", {-1}}}), HasSubstr("negative"));
  EXPECT_THAT(refusal({{"x", {1 << 24, 1 << 24}}}), HasSubstr("wrong rank"));
  EXPECT_THAT(refusal({{"x", {1}}}, {"z"}), HasSubstr("the outputs are y"));

  Binding binding = session.bind({{"x", {1}}}, {"y"});
  EXPECT_EQ(error_of([&] { (void)binding.input(1); }).code(), ErrorCode::usage);
  EXPECT_EQ(error_of([&] { (void)binding.input("z"); }).code(), ErrorCode::bad_input);
  EXPECT_FALSE(binding.run()[0].on_device());
  for (const Tensor& wrong : {ints({1}), Tensor()}) {
    binding.input(0) = wrong;
    EXPECT_THAT(error_of([&] { binding.run(); }).message(), HasSubstr("wrong type"));
  }
}

// Two shapes in turn, with new values each time, and every result held to the end.
void expect_replays_to_be_right(const Session& session) {
  std::array<Outputs, 12> held;
  for (std::size_t i = 0; i < held.size(); ++i) {
    held[i] = session.run({{"x", floats(std::vector(2 + (i % 2), static_cast<float>(i)))}});
  }
  for (std::size_t i = 0; i < held.size(); ++i) {
    EXPECT_EQ(read(held[i][0]), std::vector(2 + (i % 2), static_cast<float>(2 * i)));
  }
}

TEST(CudaGraphs, EachShapeHasFixedBuffers) {
  const FakeRuntime fake(R"({"providers": ["CUDAExecutionProvider"]})");
  const CapturedLog log;
  const Session session = open(doubler(), {.providers = {CudaOptions{.enable_cuda_graph = true}},
                                           .runtime = {.path = fake.path()}});
  expect_replays_to_be_right(session);
  EXPECT_EQ(session.report().options["enable_cuda_graph"], "1");

  // A call copies in, replays and copies out, so the replay is the last run but one.
  std::map<std::size_t, std::set<std::uintptr_t>> addresses;
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < 6; ++i) {
    const Tensor& input = inputs.emplace_back(floats(std::vector(2 + (i % 2), 1.F)));
    session.run({{"x", input}});
    addresses[input.size()].insert(fake.calls("Run").end()[-2]["input_address"].get<std::size_t>());
  }
  EXPECT_EQ(addresses[2].size(), 1);
  EXPECT_EQ(addresses[3].size(), 1);
  EXPECT_NE(addresses[2], addresses[3]);
  EXPECT_THAT(log.lines, IsEmpty());
}

TEST(CudaGraphs, AreNotReplayedWhereTheRuntimeCannotSayWhichInputsTheHostReads) {
  const FakeRuntime fake(R"({"version": "1.22.0", "providers": ["CUDAExecutionProvider"]})");
  const CapturedLog log(LogLevel::info);
  const Session session = open(doubler(), {.providers = {CudaOptions{.enable_cuda_graph = true}},
                                           .runtime = {.path = fake.path()}});
  expect_replays_to_be_right(session);
  const std::size_t before = fake.calls("Run").size();
  session.run({{"x", floats({1, 2})}});
  // A replay would also copy in and out.
  EXPECT_EQ(fake.calls("Run").size(), before + 1);
  EXPECT_THAT(log.lines, testing::Contains(HasSubstr("without graph capture")));
}

// On software Vulkan, as the wheel and as the plugin.
class WebGpu : public testing::TestWithParam<const char*> {
 protected:
  static Session open_on_gpu(const Graph& graph, bool capture = false,
                             std::vector<Inputs> samples = {}) {
    Provider provider("webgpu");
    if (capture) provider.raw["enableGraphCapture"] = "1";
    return open(graph, {.providers = {provider}, .samples = std::move(samples)});
  }

 private:
  void SetUp() override {
    const std::string runtime = fetched(Path("runtimes") / GetParam()).string();
    os::set_variable("ORTWISE_RUNTIME_PATH", contains(GetParam(), "plugin")
                                                 ? runtime + ':' + fetched("runtimes/cpu").string()
                                                 : runtime);
    os::set_variable("VK_ICD_FILENAMES", fetched("vulkan/icd.json"));
    os::set_variable("XDG_RUNTIME_DIR", scratch());
    os::set_variable("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1");
    // Only the worker, which has yet to start, reads this.
    os::set_variable("LD_LIBRARY_PATH", fetched("vulkan"));
    const os::Library loader(fetched("vulkan/libvulkan.so.1"));
  }
};

INSTANTIATE_TEST_SUITE_P(On, WebGpu, testing::Values("webgpu", "webgpu-plugin"),
                         [](const auto& test) { return test.index == 0 ? "wheel" : "plugin"; });

TEST_P(WebGpu, TensorsStayOnTheDeviceBetweenRuns) {
  const CapturedLog log;
  std::vector<Outputs> held;
  {
    const Session session = open_on_gpu(doubler()
                                            .node("Neg", {"x"}, {"minus"})
                                            .node("Cast", {"x"}, {"whole"}, {{"to", 7}})
                                            .output("minus", f32, {"n"})
                                            .output("whole", i64, {"n"})
                                            .output("x", f32, {"n"}));
    Binding binding = session.bind({{"x", {3}}}, {"y", "whole"});
    Tensor first = binding.input(0);
    fill(first, 1);
    for (int i = 0; i < 4; ++i) binding.input(0) = held.emplace_back(binding.run())["y"];
    fill(first, -5);
    EXPECT_THAT(read(session.run({{"x", held[0]["y"]}})["y"]), Each(4));
    EXPECT_THAT(read(open(doubler()).run({{"x", held[0]["y"]}})["y"]), Each(4));
    EXPECT_EQ(session.report().provider, "webgpu");
  }
  for (int value = 1; const Outputs& outputs : held) {
    EXPECT_TRUE(outputs["y"].on_device());
    EXPECT_EQ(error_of([&] { (void)outputs["y"].data<float>(); }).code(), ErrorCode::usage);
    EXPECT_THAT(read(outputs["y"]), ElementsAre(2 * value, 2 * value, 2 * value));
    EXPECT_EQ(outputs["whole"].clone().data<std::int64_t>()[2], value);
    EXPECT_EQ(outputs["minus"].data<float>()[0], -value);
    EXPECT_EQ(outputs["x"].data<float>()[0], value);
    value *= 2;
  }
  EXPECT_THAT(log.lines, IsEmpty());
}

TEST_P(WebGpu, ThreadsShareTheDevice) {
  const Session session = open_on_gpu(doubler());
  const auto call = [&](float start) {
    Binding binding = session.bind({{"x", {4}}}, {"y"});
    fill(binding.input(0), start);
    for (int i = 0; i < 10; ++i) binding.input(0) = binding.run()[0];
    EXPECT_THAT(read(binding.input(0)), Each(1024 * start));
  };
  const std::array callers{std::jthread(call, 1.F), std::jthread(call, 3.F)};
}

TEST_P(WebGpu, ShapesMayDependOnTheData) {
  const Inputs sample{{"x", floats({1, 2, 3, 4, 5, 6})}, {"to", ints({2, 3})}};
  // A captured graph would go on giving the first shape.
  for (const bool capture : {false, true}) {
    const Graph graph = reshaper(tensor_type(f32, {"rows", "columns"}));
    expect_shapes_to_follow(open_on_gpu(graph, capture, {sample}).bind());
  }
}

TEST_P(WebGpu, CapturedGraphsSeeNewValues) {
  const Session session = open_on_gpu(doubler(), /*capture=*/true);
  const CapturedLog log(LogLevel::info);
  expect_replays_to_be_right(session);
  EXPECT_EQ(session.report().options["enableGraphCapture"], "1");
  EXPECT_THAT(log.lines, Each(testing::Not(HasSubstr("without graph capture"))));

  const Session echoing = open_on_gpu(doubler().output("x", f32, {"n"}), /*capture=*/true);
  for (const float value : {1.F, 2.F, 3.F}) {
    EXPECT_THAT(read(echoing.run({{"x", floats({value})}})["x"]), ElementsAre(value));
  }
}

}  // namespace
}  // namespace ortwise::test
