// Usage: with_bindings MODEL. Gives MiniLM's first vector for the token ids of each line.

#include <array>
#include <chrono>
#include <iostream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include <onnxruntime_cxx_api.h>

int main(int /*argc*/, char** argv) {
  const Ort::Env env;
  Ort::Session session(env, argv[1], Ort::SessionOptions());
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::IoBinding binding(session);
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    std::vector<std::int64_t> ids{std::istream_iterator<std::int64_t>(words), {}};
    std::vector<std::int64_t> ones(ids.size(), 1);
    std::vector<std::int64_t> zeros(ids.size());
    const std::array<std::int64_t, 2> shape{1, static_cast<std::int64_t>(ids.size())};
    const auto bind = [&](const char* name, std::vector<std::int64_t>& values) {
      binding.BindInput(name, Ort::Value::CreateTensor(memory, values.data(), values.size(),
                                                       shape.data(), shape.size()));
    };
    const auto start = std::chrono::steady_clock::now();
    bind("input_ids", ids);
    bind("attention_mask", ones);
    bind("token_type_ids", zeros);
    binding.BindOutput("last_hidden_state", memory);
    session.Run(Ort::RunOptions(), binding);
    const std::vector<Ort::Value> outputs = binding.GetOutputValues();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

    const auto sizes = outputs[0].GetTensorTypeAndShapeInfo().GetShape();
    std::cout << R"({"seconds": )" << taken.count() << R"(, "exact": )" << sizes[1]
              << R"(, "close": [[)";
    for (std::int64_t i = 0; i < sizes[2]; ++i) {
      std::cout << (i > 0 ? "," : "") << outputs[0].GetTensorData<float>()[i];
    }
    std::cout << "]]}\n" << std::flush;
  }
}
