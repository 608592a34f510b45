#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <ortwise/tune.hpp>

// Chooses each layer's arithmetic. It has no clock and no runtime, so scripted figures can test it.
namespace ortwise::tuning {

/// One way to run a layer.
struct Form {
  std::string arithmetic;
  double ms = 0;
  bool exact = true;
};

struct TimedLayer {
  std::string name;
  std::string op;
  /// ONNX Runtime's own, which is exact, comes first.
  std::vector<Form> forms;
};

/// By layer, the place of a form among its forms.
using Forms = std::vector<std::size_t>;

/// Measures the error in the model's outputs.
class Gauge {
 public:
  virtual ~Gauge() = default;

  /// On all samples, as a share of what is allowed. Up to 1 passes.
  virtual double share_of_allowance(const Forms& forms) = 0;
  /// On the sample that did worst there, against `exact`.
  virtual double error(const Forms& forms, const Forms& exact) = 0;
  [[nodiscard]] virtual bool has_time() = 0;
};

/// The fastest forms whose error together is allowed. All are exact if nothing else passes in time.
[[nodiscard]] std::vector<Layer> choose_forms(const std::vector<TimedLayer>& layers, Gauge& gauge);

}  // namespace ortwise::tuning
