// Each kernel's speed on one core, as a share of what that core's multipliers can do.
// Usage: bench_kernels. ORTWISE_KERNELS chooses the instruction set.

#include <random>

#include <fmt/core.h>

#include "graph/layers.hpp"
#include "kernels/operators.hpp"
#include "support.hpp"
#include "support/base/tensors.hpp"

namespace ortwise::bench {
namespace {

using namespace kernels;

class OneThread : public Caller {
 public:
  float* allocate_output(const Sizes& shape) override {
    output_.resize(element_count(shape));
    return output_.data();
  }
  void in_parallel(Index count, const std::function<void(Index)>& task) override {
    for (Index i = 0; i < count; ++i) task(i);
  }

 private:
  std::vector<float> output_;
};

std::vector<float> noise(Index count) {
  std::mt19937 random;
  std::vector<float> values(count);
  for (float& value : values) value = std::normal_distribution<float>()(random);
  return values;
}

// Operations in a millisecond, by a loop that does nothing but twelve independent multiplications.
double peak(bool int16) {
  constexpr int steps = 100000;
  const bool wide = instruction_set() != "avx2";
#ifdef __x86_64__
#define TWELVE(step) asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" step "\n.endr" ::: "memory")
  const auto loop = [&] {
    asm volatile("vzeroall" ::
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
    for (int i = 0; i < steps && wide && int16; ++i) TWELVE("vpdpwssd %%zmm14, %%zmm15, %%zmm\\n");
    for (int i = 0; i < steps && wide && !int16; ++i)
      TWELVE("vfmadd231ps %%zmm14, %%zmm15, %%zmm\\n");
    for (int i = 0; i < steps && !wide && !int16; ++i)
      TWELVE("vfmadd231ps %%ymm14, %%ymm15, %%ymm\\n");
    for (int i = 0; i < steps && !wide && int16; ++i) {
      TWELVE("vpmaddwd %%ymm14, %%ymm15, %%ymm13\nvpaddd %%ymm13, %%ymm\\n, %%ymm\\n");
    }
    asm volatile("vzeroupper");
  };
#else
  const auto loop = [] {};
#endif
  return 12.0 * steps * (wide ? 32 : 16) * (int16 ? 2 : 1) / latency_of(loop)();
}

// `operations` are those of the direct sum, so Winograd's algorithm can pass 100%.
void report(std::string_view name, double operations, bool winograd,
            const std::function<Side(Arithmetic)>& prepare) {
  fmt::print("{:<46}", name);
  for (const Arithmetic arithmetic : {Arithmetic{0}, {512}, {0, true}, {512, true}}) {
    if (arithmetic.winograd && !winograd) continue;
    Rounds figures;
    interleave({[&] { return operations / peak(arithmetic.block != 0); }, prepare(arithmetic)}, 7,
               figures);
    fmt::print("{:>14.0f}%", 100 * paired_ratio(figures[0], figures[1]));
  }
  fmt::print("\n");
}

void layer(std::string_view name, const Convolution& given, const Sizes& shape) {
  const Index taps = given.axes[0].kernel * given.axes[1].kernel;
  const auto size = static_cast<Index>(element_count(shape));
  const std::vector<float> input = noise(size);
  const std::vector<float> values = noise(given.outputs * given.inputs * taps);
  const Weights weights{values.data(), graph::multiples(given.outputs, given.inputs * taps),
                        graph::multiples(given.inputs, taps), graph::multiples(taps, 1)};
  OneThread caller;
  const auto prepare = [&](Arithmetic arithmetic) {
    return latency_of([&, packed = pack(given, weights, arithmetic)] {
      run_convolution(
          given,
          std::array{Operand{input.data(), shape}, Operand{packed.data(), {std::ssize(packed)}}},
          caller);
    });
  };
  report(name, 2 * static_cast<double>(size * given.outputs * taps), admits_winograd(given),
         prepare);
}

void attention(std::string_view name, const Sizes& shape) {
  const std::vector<float> values = noise(static_cast<Index>(element_count(shape)));
  const Operand matrix{values.data(), shape};
  const Sizes by_head{0, 2, 1, 3};
  const Attention given{0.1F, {by_head, {0, 2, 3, 1}, by_head, by_head}};
  OneThread caller;
  const auto prepare = [&](Arithmetic arithmetic) {
    return latency_of([&, packed = pack_attention(arithmetic)] {
      run_attention(
          given, std::array{matrix, Operand{packed.data(), {std::ssize(packed)}}, matrix, matrix},
          caller);
    });
  };
  report(name, 4 * static_cast<double>(std::ssize(values) * shape[1]), false, prepare);
}

void measure_all() {
  fmt::print("{}: a core's peak is {:.0f} G operations a second in fp32, and {:.0f} in int16\n",
             instruction_set(), peak(false) / 1e6, peak(true) / 1e6);
  fmt::print("{:<46}{:>15}{:>15}{:>15}{:>15}\n", "", "fp32", "int16", "fp32+winograd",
             "int16+winograd");
  const Layout block = runtime_block();
  const Axis three{.kernel = 3, .pad_begin = 1, .pad_end = 1};
  const Activation gelu{Activation::gelu};
  layer("MatMul, 1024 rows, 384 to 384", {.inputs = 384, .outputs = 384}, {1024, 384});
  layer("MatMul and GELU, 1024 rows, 384 to 1536",
        {.inputs = 384, .outputs = 1536, .activation = gelu}, {1024, 384});
  layer("MatMul, 16 rows, 1536 to 384", {.inputs = 1536, .outputs = 384}, {16, 1536});
  layer("Conv 1x1, 14x14 pixels, 1024 to 256", {Convolution::direct, 1024, 256, block, block},
        {1, 1024, 14, 14});
  layer("Conv 1x1 and GELU, 160x160 pixels, 48 to 96",
        {Convolution::direct, 48, 96, block, block, {}, Convolution::given, 1, gelu},
        {1, 48, 160, 160});
  layer("Conv 3x3, 28x28 pixels, 128 to 128",
        {Convolution::direct, 128, 128, block, block, {three, three}}, {1, 128, 28, 28});
  layer("Conv 1-D of 7, 9152 samples, 64 to 64",
        {Convolution::direct, 64, 64, block, block, {Axis{}, Axis{7, 1, 3, 9, 9}}},
        {1, 64, 1, 9152});
  layer("ConvTranspose of 16, 1144 samples, 128 to 64",
        {Convolution::transposed, 128, 64, block, block, {Axis{}, Axis{16, 8, 1, 4, 4}}},
        {1, 128, 1, 1144});
  attention("Attention, 8x128 tokens, 12 heads of 32", {8, 128, 12, 32});
  attention("Attention, 1500 tokens, 6 heads of 64", {1, 1500, 6, 64});
}

}  // namespace
}  // namespace ortwise::bench

int main() {
  if (ortwise::kernels::instruction_set().empty()) {
    fmt::print("this CPU has no kernels\n");
    return 1;
  }
  ortwise::bench::measure_all();
}
