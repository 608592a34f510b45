#include <iostream>
#include <vector>

#include <ortwise/ortwise.hpp>

int main() {
  auto session = ortwise::Session::open("model.onnx");
  const std::vector<float> pixels(3UL * 224 * 224, 0.5F);
  auto outputs = session.run({{"pixels", ortwise::Tensor::view(pixels, {1, 3, 224, 224})}});
  std::cout << outputs[0].data<float>()[0] << '\n' << session.report();
}
