#pragma once

#include "kernels/vector/vectors.hpp"

namespace ortwise::kernels::ORTWISE_ISA {

/// The product of the first `factors` inputs, plus the others.
inline void combine(std::span<const Pixels> inputs, Index factors, Index block, Index count,
                    float* to) {
  for (Index pixel = 0; pixel < count; ++pixel) {
    for (Index c = 0; c < block; c += lanes) {
      Floats result = load(inputs[0].data + (pixel * inputs[0].stride) + c);
      for (Index i = 1; i < std::ssize(inputs); ++i) {
        const Floats x = load(inputs[i].data + (pixel * inputs[i].stride) + c);
        result = i < factors ? result * x : result + x;
      }
      store(to + (pixel * block) + c, result);
    }
  }
}

}  // namespace ortwise::kernels::ORTWISE_ISA
