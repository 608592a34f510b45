#include "kernels/plan.hpp"

#include <cmath>
#include <stdexcept>

namespace ortwise::kernels {
namespace {

// A window's staged inputs and sums should stay in half of the smallest L2 cache that we expect.
constexpr Index window_words = Index{48} * 1024;
// With fewer rows than this for each weight that is read, memory sets the pace.
constexpr Index fewest_rows = 48;
// Tasks are many, so that threads finish together, but each is worth handing to another thread.
constexpr Index wanted_tasks = 64;
constexpr Index least_task_products = Index{200} * 1000;

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

Index reach(const Axis& axis) { return ((axis.kernel - 1) * axis.dilation) + 1; }

Index output_size(Axis& axis, const Convolution& layer, Index size) {
  if (layer.kind == Convolution::transposed) {
    return ((size - 1) * axis.stride) + reach(axis) - axis.pad_begin - axis.pad_end;
  }
  if (layer.padding != Convolution::given) {
    const Index needed = ((divide_up(size, axis.stride) - 1) * axis.stride) + reach(axis);
    const Index total = std::max<Index>(0, needed - size);
    axis.pad_begin = (total + (layer.padding == Convolution::same_lower ? 1 : 0)) / 2;
    axis.pad_end = total - axis.pad_begin;
  }
  const Index room = size + axis.pad_begin + axis.pad_end - reach(axis);
  return room < 0 ? 0 : (room / axis.stride) + 1;
}

// The input that lines up with an output, and the phase that reaches that output.
std::array<Index, 2> line_up(const Axis& axis, Convolution::Kind kind, Index output) {
  if (kind != Convolution::transposed) return {(output * axis.stride) - axis.pad_begin, 0};
  return {(output + axis.pad_begin) / axis.stride, (output + axis.pad_begin) % axis.stride};
}

// The size of equal pieces of about `wanted`, as a multiple of `unit`.
Index piece_size(Index total, Index wanted, Index unit) {
  return round_up(divide_up(total, divide_up(total, std::max(wanted, unit))), unit);
}

}  // namespace

RowFormat::RowFormat(Index values, Arithmetic arithmetic)
    : depth(values),
      int16(arithmetic.block != 0),
      block_size(piece_size(std::max<Index>(depth, 1), int16 ? arithmetic.block : 128, 16)),
      blocks(divide_up(depth, block_size)),
      words(int16 ? divide_up(depth, 2) + blocks : depth),
      stride(int16 ? (padded() / 2) + blocks : padded()) {}

std::vector<Phase> phases_of(const Axis& axis, Convolution::Kind kind) {
  const bool transposed = kind == Convolution::transposed;
  std::vector<Phase> phases(transposed ? axis.stride : 1);
  for (Index tap = 0; tap < axis.kernel; ++tap) {
    const Index distance = tap * axis.dilation;
    phases[distance % std::ssize(phases)].taps.push_back(
        {tap, transposed ? -(distance / axis.stride) : distance});
  }
  return phases;
}

Convolution lying_down(Convolution layer) {
  if (layer.axes[1].kernel == 1) std::swap(layer.axes[0], layer.axes[1]);
  return layer;
}

PackedLayout::PackedLayout(const Convolution& layer, Arithmetic arithmetic, Index lanes)
    : columns(round_up(layer.outputs, lanes)), direct(Header::words + round_up(columns, 16)) {
  const Index per_tap = columns * RowFormat(layer.inputs, arithmetic).words;
  const auto [down, across] = lying_down(layer).axes;
  const WinogradShape shape(across.kernel);
  winograd = direct + round_up(per_tap * down.kernel * across.kernel, 16);
  size =
      winograd + (arithmetic.winograd ? per_tap * down.kernel * shape.groups * shape.points() : 0);
}

ConvolutionCall::ConvolutionCall(const Convolution& convolution, Index image_count,
                                 std::array<Index, 2> size)
    : layer(convolution), images(image_count), in_size(size), format(layer.inputs, {}) {
  for (const int i : {0, 1}) {
    out_size[i] = output_size(layer.axes[i], layer, size[i]);
    if (out_size[i] <= 0 && layer.kind != Convolution::product) {
      throw std::invalid_argument("the input is smaller than the convolution's kernel");
    }
  }
}

void ConvolutionCall::plan(Arithmetic chosen, Index panel) {
  const auto is_pointwise = [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  };
  // The pixels lie in the same order in all these forms, and one long row is the quickest.
  if (is_pointwise(layer.axes[1]) && (in_size[1] == 1 || is_pointwise(layer.axes[0]))) {
    std::swap(layer.axes[0], layer.axes[1]);
    in_size = {1, in_size[0] * in_size[1]};
    out_size = {1, out_size[0] * out_size[1]};
  }
  const auto& [down, across] = layer.axes;
  arithmetic = {chosen.block, chosen.winograd && across.kernel > 1};
  format = RowFormat(layer.inputs, arithmetic);
  serial = next_serial();
  for (const int i : {0, 1}) phases[i] = phases_of(layer.axes[i], layer.kind);

  const Index phase_count = std::ssize(phases[0]) * std::ssize(phases[1]);
  Index per_pixel = format.stride * down.stride * across.stride / (phase_count * phase_count);
  per_pixel += panel;
  Index least = fewest_rows * phase_count;
  Index unit = out_size[0] == 1 ? tile_rows * std::ssize(phases[1]) : 1;
  if (arithmetic.winograd) {
    per_pixel = per_pixel * WinogradShape(across.kernel).points() / winograd_outputs;
    least *= winograd_outputs;
    unit = winograd_outputs * across.dilation;
  }
  const Index pixels = std::max(window_words / per_pixel, least);
  // Rows that a window shares with the next are staged twice, so it is a few kernels high.
  const Index height = std::min(out_size[0], (4 * (reach(down) - 1)) + 1);
  window_size[1] = piece_size(out_size[1], pixels / height, unit);
  window_size[0] = piece_size(out_size[0], divide_up(pixels, window_size[1]), 1);
  for (const int i : {0, 1}) windows[i] = divide_up(out_size[i], window_size[i]);

  const Index panels = divide_up(layer.outputs, panel);
  const Index per_panel = window_size[0] * window_size[1] * layer.inputs * down.kernel *
                          across.kernel * panel / phase_count;
  const Index for_balance = panels * images * windows[0] * windows[1] / wanted_tasks;
  const Index for_worth = divide_up(least_task_products, std::max<Index>(1, per_panel));
  group_columns = panel * piece_size(panels, std::max(for_balance, for_worth), 1);
  column_groups = divide_up(layer.outputs, group_columns);
}

Window ConvolutionCall::window(Index number) const {
  Window window;
  for (const int i : {1, 0}) {
    const Axis& axis = layer.axes[i];
    const Index first = number % windows[i] * window_size[i];
    const Index size = std::min(window_size[i], out_size[i] - first);
    Index from = line_up(axis, layer.kind, first)[0];
    Index to = line_up(axis, layer.kind, first + size - 1)[0];
    if (layer.kind == Convolution::transposed) {
      from -= (reach(axis) - 1) / axis.stride;
    } else {
      to += reach(axis) - 1;
    }
    window.out[i] = {first, size};
    window.in[i] = {from, to - from + 1};
    number /= windows[i];
  }
  window.image = number;
  if (arithmetic.winograd) {
    const Axis& across = layer.axes[1];
    window.in[1].size = (winograd_tiles(window)[1] * winograd_outputs) +
                        ((WinogradShape(across.kernel).taps - 1) * across.dilation);
  }
  return window;
}

std::array<Index, 2> ConvolutionCall::winograd_tiles(const Window& window) const {
  const Axis& across = layer.axes[1];
  const Index steps = divide_up(window.out[1].size, winograd_outputs * across.dilation);
  return {steps * across.dilation,
          (steps + WinogradShape(across.kernel).groups - 1) * across.dilation};
}

void ConvolutionCall::list_products(const Window& window, Index stride, Index panel,
                                    std::vector<Product>& products) const {
  const auto& [down, across] = layer.axes;
  const WinogradShape shape(across.kernel);
  const auto [tiles, staged_tiles] = winograd_tiles(window);
  const Index width = arithmetic.winograd ? staged_tiles : window.in[1].size;
  const Index height = window.out[0].size;
  const Index per_phase = arithmetic.winograd ? shape.points() : std::ssize(phases[1]);
  products.resize(phases[0].size() * per_phase);
  for (Index i = 0; i < std::ssize(products); ++i) {
    Product& product = products[i];
    product.rows.clear();
    product.runs.clear();
    const auto add_tap = [&](Index y, Index x) {
      for (Index block = 0; block < format.blocks; ++block) {
        const Run run = format.run(block);
        product.runs.push_back({(((y * width) + x) * stride) + run.start, run.steps});
      }
    };
    for (const Phase::Tap& tap : phases[0][i / per_phase].taps) {
      if (arithmetic.winograd) {
        for (Index g = 0; g < shape.groups; ++g) add_tap(tap.offset, g * across.dilation);
      } else {
        for (const Phase::Tap& next : phases[1][i % per_phase].taps)
          add_tap(tap.offset, next.offset);
      }
    }
  }
  for (Index y = 0; y < height; ++y) {
    const auto [input_y, phase_y] = line_up(down, layer.kind, window.out[0].first + y);
    const Index line = input_y - window.in[0].first;
    for (Index p = 0; p < per_phase; ++p) {
      if (arithmetic.winograd) {
        for (Index x = 0; x < tiles; ++x) {
          products[p].rows.push_back(
              {((p * off_grid(window.in[0].size * width)) + (line * width) + x) * stride,
               ((p * off_grid(height * tiles)) + (y * tiles) + x) * panel});
        }
        continue;
      }
      auto [input_x, phase_x] = line_up(across, layer.kind, window.out[1].first + p);
      const Index step = layer.kind == Convolution::transposed ? 1 : across.stride;
      auto& rows = products[(phase_y * per_phase) + phase_x].rows;
      for (Index x = p; x < window.out[1].size; x += per_phase, input_x += step) {
        rows.push_back({((line * width) + input_x - window.in[1].first) * stride,
                        ((y * window.out[1].size) + x) * panel});
      }
    }
  }
}

void AttentionCall::plan() {
  serial = next_serial();
  group_queries = piece_size(
      queries, std::clamp<Index>(window_words / (keys + 1), 4 * tile_rows, 192), tile_rows);
  query_groups = divide_up(queries, group_queries);
}

}  // namespace ortwise::kernels
