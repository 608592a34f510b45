// A program for ONNX Runtime that knows nothing of ortwise. Usage: steps MODEL STEP[=TEXT]...
// Unless a step says otherwise, the model takes the floats x and gives the floats y.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <iterator>
#include <map>
#include <numeric>
#include <sstream>
#include <thread>
#include <utility>

#include <onnxruntime_cxx_api.h>

extern "C" OrtStatus* OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions*, int);

namespace {

using Text = const std::string&;
using Floats = std::vector<float>;

const char* const x = "x";
const char* const y = "y";
Ort::Env env;
const Ort::MemoryInfo main_memory =
    Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
// Released while the program exits, as many are.
Ort::Session session(nullptr);
Ort::SessionOptions options;
std::string model;
Floats weight;

Floats floats(Text text) {
  std::istringstream words(text);
  Floats values;
  for (std::string word; words >> word;) values.push_back(std::stof(word));
  return values;
}

Ort::Value view(Floats& values) {
  const auto size = static_cast<std::int64_t>(values.size());
  return Ort::Value::CreateTensor(main_memory, values.data(), values.size(), &size, 1);
}

void show(Ort::ConstValue value) {
  if (!value.IsTensor()) {
    for (int i = 0; std::cmp_less(i, value.GetCount()); ++i) {
      show(value.GetValue(i, Ort::AllocatorWithDefaultOptions()).GetConst());
    }
    return;
  }
  const auto type = value.GetTensorTypeAndShapeInfo();
  for (std::size_t i = 0; i < type.GetElementCount(); ++i) {
    std::cout << (i > 0 ? " " : "");
    if (type.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
      std::cout << value.GetStringTensorElement(i);
    } else if (type.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64) {
      std::cout << value.GetTensorData<std::int64_t>()[i];
    } else {
      std::cout << value.GetTensorData<float>()[i];
    }
  }
  std::cout << std::endl;
}

Ort::Value run(Floats values, const Ort::RunOptions& how = {}, const char* output = y) {
  const Ort::Value input = view(values);
  return std::move(session.Run(how, &x, &input, 1, &output, 1)[0]);
}

void describe() {
  const Ort::AllocatorWithDefaultOptions allocator;
  for (const auto& name : session.GetInputNames()) std::cout << name << ' ';
  for (const auto& name : session.GetOverridableInitializerNames()) std::cout << name << ' ';
  for (const auto& name : session.GetOutputNames()) std::cout << name << ' ';
  const Ort::TypeInfo type = session.GetOutputTypeInfo(0);
  for (const auto size : type.GetTensorTypeAndShapeInfo().GetShape()) std::cout << size << ' ';
  const auto author = session.GetModelMetadata().LookupCustomMetadataMapAllocated("by", allocator);
  std::cout << (author ? author.get() : "nobody") << std::endl;
}

void into_buffer(Floats values, Floats buffer) {
  const Ort::Value input = view(values);
  Ort::Value output = view(buffer);
  session.Run({}, &x, &input, 1, &y, &output, 1);
  show(view(buffer).GetConst());
}

void asynchronously(Floats values) {
  const Ort::Value input = view(values);
  Ort::Value output(nullptr);
  const Ort::RunOptions how;
  std::promise<bool> done;
  const auto call_back = [](void* promise, OrtValue** /*outputs*/, std::size_t, OrtStatus* status) {
    static_cast<std::promise<bool>*>(promise)->set_value(Ort::Status(status).IsOK());
  };
  session.RunAsync(how, &x, &input, 1, &y, &output, 1, call_back, &done);
  done.get_future().get() ? show(output.GetConst()) : void(std::cout << "failed" << std::endl);
}

// The input's handle goes at once, and its elements change after it has been bound.
void bound(Floats values) {
  Ort::IoBinding binding(session);
  binding.BindInput(x, view(values));
  binding.BindOutput(y, main_memory);
  values[0] += 1;
  session.Run({}, binding);
  show(binding.GetOutputValues()[0].GetConst());
  Floats buffer(values.size());
  binding.BindOutput(y, view(buffer));
  values[0] += 1;
  session.Run({}, binding);
  show(view(buffer).GetConst());
  binding.ClearBoundInputs();
  session.Run({}, binding);
}

// The output is fetched once, and read after each run.
void held(Floats values) {
  Ort::IoBinding binding(session);
  binding.BindInput(x, view(values));
  binding.BindOutput(y, main_memory);
  session.Run({}, binding);
  const Ort::Value output = std::move(binding.GetOutputValues()[0]);
  for (int turn = 0; turn < 2; ++turn) {
    values[0] += 1;
    session.Run({}, binding);
    show(output.GetConst());
  }
}

// Only the first environment of its kind can have threads to share.
void restart() {
  session = Ort::Session(nullptr);
  env = Ort::Env(nullptr);
  env = Ort::Env(Ort::ThreadingOptions());
  options.DisablePerSessionThreads();
}

// Three runs in a chain: into new memory on the device, into the program's own, and back.
void on_device(Floats values) {
  const Ort::MemoryInfo device("WebGPU_Buffer", OrtDeviceAllocator, 0, OrtMemTypeDefault);
  Ort::Allocator allocator(session, device);
  const auto size = static_cast<std::int64_t>(values.size());
  const Ort::Value own = Ort::Value::CreateTensor<float>(allocator, &size, 1);
  Ort::IoBinding binding(session);
  binding.BindInput(x, view(values));
  values[0] = 1000;
  binding.BindOutput(y, device);
  session.Run({}, binding);
  const Ort::Value first = std::move(binding.GetOutputValues()[0]);
  std::cout << first.GetTensorMemoryInfo().GetDeviceType() << std::endl;
  binding.BindInput(x, first);
  binding.BindOutput(y, own);
  binding.SynchronizeInputs();
  session.Run({}, binding);
  binding.BindInput(x, own);
  binding.BindOutput(y, main_memory);
  session.Run({}, binding);
  show(binding.GetOutputValues()[0].GetConst());
}

void outlive(Text count) {
  const Ort::Value first = run(Floats(std::stoul(count), 1));
  const Ort::Value second = run(Floats(std::stoul(count), 2));
  session = Ort::Session(nullptr);
  for (const Ort::Value* value : {&first, &second}) {
    const auto* data = value->GetTensorData<float>();
    std::cout << std::accumulate(data, data + std::stoul(count), 0.0) << std::endl;
  }
}

void terminate_and_resume(Text text) {
  Ort::RunOptions how;
  std::jthread stopper([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    how.SetTerminate();
  });
  try {
    run({1e9}, how);
  } catch (const Ort::Exception& error) {
    std::cout << (std::string(error.what()).find("terminate flag") != std::string::npos) << '\n';
  }
  how.UnsetTerminate();
  show(run(floats(text), how).GetConst());
}

void append(Text text) {
  std::istringstream words(text);
  std::string name;
  std::unordered_map<std::string, std::string> given;
  words >> name;
  for (std::string key, value; words >> key >> value;) given[key] = value;
  options.AppendExecutionProvider(name, given);
}

void open_bytes() {
  std::ifstream file(model, std::ios::binary);
  const std::string bytes{std::istreambuf_iterator<char>(file), {}};
  session = Ort::Session(env, bytes.data(), bytes.size(), options.Clone());
}

void show_next_dlsym() {
  Dl_info info{};
  dladdr(dlsym(RTLD_NEXT, "dlsym"), &info);
  std::cout << info.dli_fname << std::endl;
}

const std::map<std::string, std::function<void(Text)>> steps{
    {"threads", [](Text t) { options.SetIntraOpNumThreads(std::stoi(t)); }},
    {"dimension", [](Text t) { options.AddFreeDimensionOverrideByName("n", std::stoi(t)); }},
    {"entry", [](Text t) { options.AddConfigEntry(t.c_str(), "1"); }},
    {"profile", [](Text) { options.EnableProfiling("profile"); }},
    {"weight", [](Text t) { options.AddInitializer("w", view(weight = floats(t)).release()); }},
    {"provider", append},
    {"cuda", [](Text) { options.AppendExecutionProvider_CUDA(OrtCUDAProviderOptions()); }},
    {"cpu",
     [](Text) { Ort::ThrowOnError(OrtSessionOptionsAppendExecutionProvider_CPU(options, 1)); }},
    {"open", [](Text) { session = Ort::Session(env, model.c_str(), options); }},
    {"open-bytes", [](Text) { open_bytes(); }},
    {"describe", [](Text) { describe(); }},
    {"run", [](Text t) { show(run(floats(t)).GetConst()); }},
    {"fetch", [](Text t) { show(run({1, -2}, {}, t.c_str()).GetConst()); }},
    {"into", [](Text t) { into_buffer(floats(t), Floats(2)); }},
    {"async", [](Text t) { asynchronously(floats(t)); }},
    {"bound", [](Text t) { bound(floats(t)); }},
    {"held", [](Text t) { held(floats(t)); }},
    {"restart", [](Text) { restart(); }},
    {"device", [](Text t) { on_device(floats(t)); }},
    {"outlive", outlive},
    {"terminate", terminate_and_resume},
    {"next", [](Text) { show_next_dlsym(); }},
    {"verbose",
     [](Text t) { show(run(floats(t), Ort::RunOptions().SetRunLogSeverityLevel(1)).GetConst()); }},
    {"fork",
     [](Text t) {
       if (fork() != 0) return void(wait(nullptr));
       show(run(floats(t)).GetConst());
       _exit(0);
     }},
};

}  // namespace

int main(int argc, char** argv) {
  model = argv[1];
  for (const std::string word : std::vector(argv + 2, argv + argc)) {
    const std::size_t equals = std::min(word.find('='), word.size());
    try {
      steps.at(word.substr(0, equals))(word.substr(std::min(equals + 1, word.size())));
    } catch (const Ort::Exception& error) {
      std::cout << "error" << std::endl;
      std::cerr << error.what() << '\n';
    }
  }
}
