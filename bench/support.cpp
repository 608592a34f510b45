#include "support.hpp"

#include <algorithm>
#include <cmath>

#include "support/base/statistics.hpp"
#include "support/base/text.hpp"
#include "support/base/timing.hpp"
#include "support/formats/numpy.hpp"
#include "support/os/system.hpp"

namespace ortwise::bench {
namespace {

runtime::Runtime& first_runtime() {
  static runtime::Runtime& loaded = runtime::Runtime::load(load_runtime().path);
  return loaded;
}

}  // namespace

Inputs read_sample(const Path& file) {
  Inputs inputs;
  for (auto& [name, tensor] : formats::read_numpy(file)) inputs.push_back({name, tensor});
  return inputs;
}

Setup::Setup(const Path& deps, const std::vector<std::string>& runtimes)
    : scratch(os::temporary_name(absolute(deps) / "bench")) {
  os::make_private_folders(scratch);
  std::vector<std::string> folders;
  folders.reserve(runtimes.size());
  for (const std::string& name : runtimes) folders.push_back(absolute(deps) / "runtimes" / name);
  os::set_variable("ORTWISE_RUNTIME_PATH", join(folders, ":"));
  os::set_variable("ORTWISE_CACHE_DIR", scratch / "cache");
  auto names = os::list_folder(deps / "samples");
  std::ranges::sort(names);
  for (const std::string& name : names) {
    const Path folder = deps / "samples" / name;
    Case& item = cases.emplace_back(Case{.name = name,
                                         .model = deps / os::read_file(folder / "model.txt"),
                                         .other = read_sample(folder / "other/0.npz"),
                                         .olive_choice = deps / "olive" / (name + ".json")});
    for (int i = 0; exists(folder / (std::to_string(i) + ".npz")); ++i) {
      item.samples.push_back(read_sample(folder / (std::to_string(i) + ".npz")));
    }
  }
}

Setup::~Setup() { std::filesystem::remove_all(scratch); }

const Case& Setup::operator[](std::string_view name) const {
  return cases.at(
      static_cast<std::size_t>(std::ranges::find(cases, name, &Case::name) - cases.begin()));
}

void Setup::clear_cache() const { std::filesystem::remove_all(scratch / "cache"); }

Plain::Plain(const Path& model) : runtime_(first_runtime()) {
  const OrtApi& api = runtime_.api();
  OrtEnv* env = runtime_.env();
  OrtSessionOptions* options = nullptr;
  runtime_.check(api.CreateSessionOptions(&options));
  const runtime::Owned<OrtSessionOptions> owned(options, api.ReleaseSessionOptions);
  OrtSession* session = nullptr;
  runtime_.check(api.CreateSession(env, model.c_str(), options, &session));
  session_ = {session, api.ReleaseSession};
  OrtAllocator* allocator = nullptr;
  std::size_t count = 0;
  runtime_.check(api.GetAllocatorWithDefaultOptions(&allocator));
  runtime_.check(api.SessionGetOutputCount(session, &count));
  names_.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    char* name = nullptr;
    runtime_.check(api.SessionGetOutputName(session, i, allocator, &name));
    output_names_.push_back(names_.emplace_back(name).c_str());
    allocator->Free(allocator, name);
  }
  outputs_.resize(count);
}

void Plain::feed(const Inputs& inputs) {
  input_names_.clear();
  inputs_.clear();
  for (const Input& input : inputs) {
    input_names_.push_back(input.name.c_str());
    inputs_.push_back(owned_.emplace_back(engine::to_ort(runtime_, input.value)).get());
  }
}

void Plain::execute() {
  runtime_.check(runtime_.api().Run(session_.get(), nullptr, input_names_.data(), inputs_.data(),
                                    inputs_.size(), output_names_.data(), outputs_.size(),
                                    outputs_.data()));
}

void Plain::run() {
  execute();
  for (OrtValue*& output : outputs_) runtime_.api().ReleaseValue(std::exchange(output, nullptr));
}

std::vector<Value> Plain::answer() {
  execute();
  std::vector<Value> values;
  values.reserve(outputs_.size());
  for (OrtValue*& output : outputs_) {
    values.push_back(
        engine::from_ort(runtime_, engine::own(runtime_, std::exchange(output, nullptr))));
  }
  return values;
}

void interleave(const std::vector<Side>& sides, int rounds, Rounds& figures) {
  figures.resize(sides.size());
  for (std::size_t round = 0; std::cmp_less(round, rounds); ++round) {
    for (std::size_t turn = 0; turn < sides.size(); ++turn) {
      const std::size_t side = (round + turn) % sides.size();
      os::wait_until_idle();
      figures[side].push_back(sides[side]());
    }
  }
}

double paired_ratio(const std::vector<double>& a, const std::vector<double>& b) {
  std::vector<double> ratios(a.size());
  std::ranges::transform(a, b, ratios.begin(), std::divides());
  return median(ratios);
}

double geometric_mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

Side latency_of(std::function<void()> call) {
  return [call = std::move(call)] { return median(time_calls(call, 1, 40)); };
}

}  // namespace ortwise::bench
