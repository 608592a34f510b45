// An application of someone else's. Usage: application MODEL
// It is not named .cpp because the linter takes those for parts of the main build.
#include <iostream>

#include <ortwise/ortwise.hpp>

int main(int, char** argv) {
  const auto session = ortwise::Session::open(argv[1]);
  const auto row = [](std::vector<std::int64_t> values) {
    return ortwise::Tensor::from(std::move(values), {1, 3});
  };
  const auto outputs = session.run({{"input_ids", row({101, 7592, 102})},
                                    {"attention_mask", row({1, 1, 1})},
                                    {"token_type_ids", row({0, 0, 0})}});
  const auto states = outputs[0].data<float>();
  const std::size_t width = states.size() / 3;
  for (std::size_t i = 0; i < width; ++i) {
    std::cout << (states[i] + states[width + i] + states[2 * width + i]) / 3 << ' ';
  }
  std::cout << '\n' << to_json(session.report()) << '\n';
}
