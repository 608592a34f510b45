#include "kernels/layer.hpp"

#include <cmath>
#include <cstring>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "kernels/operators.hpp"
#include "kernels/plan.hpp"
#include "support/os/system.hpp"

namespace ortwise::kernels {
namespace {

constexpr Index default_block = 512;
// Keeps a damaged node's sizes from overflowing.
constexpr Index largest_size = Index{1} << 24;
constexpr Index largest_kernel = Index{1} << 12;

const Routines* chosen_routines() {
  const auto forced = os::variable("ORTWISE_KERNELS");
  for (const Routines* routines : {avx512_routines(), avx2_routines()}) {
    if (routines != nullptr && (!forced || *forced == routines->name)) return routines;
  }
  if (!forced || *forced == "none") return nullptr;
  throw Error(ErrorCode::bad_config, fmt::format("ORTWISE_KERNELS is '{}'", *forced),
              "this CPU has no such kernels",
              "unset it, or give none, avx2 or avx512-vnni, of those that the CPU has");
}

std::vector<float> with_header(Index size, Index lanes, Arithmetic arithmetic) {
  std::vector<float> packed(size);
  const Header header{static_cast<std::int32_t>(lanes), static_cast<std::int32_t>(arithmetic.block),
                      arithmetic.winograd ? 1 : 0};
  std::memcpy(packed.data(), &header, sizeof header);
  return packed;
}

}  // namespace

std::optional<Arithmetic> Arithmetic::parse(std::string_view text) {
  for (const Index block : {0, 32, 64, 128, 256, 512}) {
    for (const bool winograd : {false, true}) {
      if (const Arithmetic known{block, winograd}; known.text() == text) return known;
    }
  }
  return std::nullopt;
}

std::string Arithmetic::text() const {
  std::string name = block == 0 ? "fp32" : "int16";
  if (block != 0 && block != default_block) name += fmt::format("/{}", block);
  return winograd ? name + "+winograd" : name;
}

std::vector<Index> Convolution::integers() const {
  std::vector<Index> list{kind,          inputs,  outputs,        input_layout,
                          output_layout, padding, activation.kind};
  for (const Axis& axis : axes) {
    list.insert(list.end(),
                {axis.kernel, axis.stride, axis.dilation, axis.pad_begin, axis.pad_end});
  }
  return list;
}

std::vector<float> Convolution::reals() const { return {input_slope, activation.a, activation.b}; }

Convolution Convolution::from(std::span<const Index> integers, std::span<const float> reals) {
  const auto next = [&](Index least, Index most) {
    if (integers.empty() || integers[0] < least || integers[0] > most || reals.size() != 3) {
      throw std::invalid_argument("the layer's sizes are out of range");
    }
    return std::exchange(integers, integers.subspan(1))[0];
  };
  Convolution layer{.kind = static_cast<Kind>(next(product, transposed)),
                    .inputs = next(1, largest_size),
                    .outputs = next(1, largest_size),
                    .input_layout = next(0, 16),
                    .output_layout = next(0, 16),
                    .padding = static_cast<Padding>(next(given, same_lower))};
  layer.activation = {static_cast<Activation::Kind>(next(0, Activation::gelu_tanh)), reals[1],
                      reals[2]};
  layer.input_slope = reals[0];
  for (Axis& axis : layer.axes) {
    axis = {next(1, largest_kernel), next(1, largest_kernel), next(1, largest_kernel),
            next(0, largest_size), next(-largest_kernel, largest_size)};
  }
  return layer;
}

bool is_in_range(const Convolution& layer) try {
  static_cast<void>(Convolution::from(layer.integers(), layer.reals()));
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

bool admits_winograd(const Convolution& layer) {
  const Axis across = lying_down(layer).axes[1];
  return layer.kind == Convolution::direct && across.kernel > 1 && across.stride == 1;
}

bool can_pack(std::span<const float> weights, float factor) {
  return std::ranges::all_of(weights, [&](float w) { return std::abs(w * factor) < 0x1p100F; });
}

std::vector<float> pack(const Convolution& layer, const Weights& weights, Arithmetic arithmetic) {
  const Routines& routines = *chosen_routines();
  arithmetic.winograd &= admits_winograd(layer);
  const PackedLayout layout(layer, arithmetic, routines.lanes);
  std::vector<float> packed = with_header(layout.size, routines.lanes, arithmetic);
  std::ranges::copy(weights.bias, packed.begin() + Header::words);
  routines.pack(layer, weights, {arithmetic.block}, packed.data() + layout.direct);
  if (arithmetic.winograd)
    routines.pack(layer, weights, arithmetic, packed.data() + layout.winograd);
  return packed;
}

std::vector<float> pack_attention(Arithmetic arithmetic) {
  return with_header(Header::words, chosen_routines()->lanes, {arithmetic.block});
}

std::string_view instruction_set() {
  const Routines* routines = chosen_routines();
  return routines != nullptr ? routines->name : "";
}

}  // namespace ortwise::kernels
