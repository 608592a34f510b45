#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "kernels/plan.hpp"

// Our operators as functions of tensors: shapes, broadcasting and checks, but nothing of ONNX
// Runtime. They throw std::invalid_argument for inputs that the nodes they replace would refuse.
namespace ortwise::kernels {

using Sizes = std::vector<Index>;

struct Operand {
  const float* data = nullptr;
  Sizes shape;
};

/// What a node's caller provides.
class Caller {
 public:
  virtual ~Caller() = default;
  virtual float* allocate_output(const Sizes& shape) = 0;
  /// Calls `task` with each number below `count`, on any threads, and waits.
  virtual void in_parallel(Index count, const std::function<void(Index)>& task) = 0;
};

/// The inputs are the layer's, the packed weights, and any number of addends.
void run_convolution(const Convolution& layer, std::span<const Operand> inputs, Caller& caller);

/// The product of the first `factors` inputs, plus the others, all in ONNX Runtime's blocked
/// layout. Its own Add and Mul cannot broadcast there.
void run_combine(Index factors, std::span<const Operand> inputs, Caller& caller);

/// softmax(scale * Q K + mask) V, where the products broadcast as MatMul does.
struct Attention {
  float scale = 1;
  /// The transposes of Q, K and V, and of the result. Each has an entry for each dimension.
  std::array<Sizes, 4> orders;
};

/// The inputs are Q, what `pack_attention` gave, K, V, and perhaps the mask.
void run_attention(const Attention& attention, std::span<const Operand> inputs, Caller& caller);

}  // namespace ortwise::kernels
