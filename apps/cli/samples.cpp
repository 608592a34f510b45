#include "cli/samples.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "model/data_files.hpp"
#include "model/generation.hpp"
#include "model/model.hpp"
#include "support/base/phrases.hpp"
#include "support/base/text.hpp"

namespace ortwise::cli {
namespace {

struct SampleInFiles {
  /// The first of them.
  os::Path file;
  GivenInputs given;

  void add(const GivenInputs& more) {
    const auto append = [](auto& to, const auto& from) {
      to.insert(to.end(), from.begin(), from.end());
    };
    append(given.inputs, more.inputs);
    append(given.conversions, more.conversions);
    append(given.other_arrays, more.other_arrays);
  }

  [[nodiscard]] bool has(const std::string& input) const {
    return std::ranges::count(given.inputs, input, &Input::name) > 0;
  }
};

std::vector<os::Path> sample_files(const os::Path& folder) {
  std::vector<os::Path> files;
  for (const std::string& name : os::list_folder(folder)) {
    const std::string ending = lower(os::Path(name).extension().string());
    const bool is_sample =
        ending == ".npz" || ending == ".npy" || !model::data_set_files(folder / name).empty();
    if (name[0] != '.' && is_sample) files.push_back(folder / name);
  }
  if (files.empty()) {
    throw Error(ErrorCode::bad_input, "cannot take samples from " + folder.string(),
                "it holds no .npz or .npy file, no input_0.pb and no test_data_set folder",
                "save each sample there with numpy.savez");
  }
  std::ranges::sort(files);
  return files;
}

// Among many samples, an error is of little use without the name of its own.
template <class Work>
void naming_the_sample(const std::string& sample, Work work) try {
  work();
} catch (const Error& error) {
  if (contains(error.message(), sample)) throw;
  throw Error(error.code(), fmt::format("{}, in {}", error.message(), sample), error.cause(),
              error.remedy());
}

// Where repeats are samples, the nth value given for each input belongs to the nth sample.
std::vector<SampleInFiles> read_loose_files(const Model& model,
                                            const std::vector<std::string>& flags,
                                            Repeats repeats) {
  std::vector<SampleInFiles> samples;
  std::map<std::string, std::size_t> counts;
  for (const std::string& flag : flags) {
    GivenInputs rest = read_inputs(model, flag);
    for (Input& input : std::exchange(rest.inputs, {})) {
      const std::size_t index = repeats == Repeats::are_samples ? counts[input.name]++ : 0;
      if (index == samples.size()) samples.push_back({input_file(model, flag)});
      samples[index].given.inputs.push_back(std::move(input));
      samples[index].add(std::exchange(rest, {}));
    }
  }
  return samples;
}

bool completes(const SampleInFiles& loose, const std::vector<SampleInFiles>& samples) {
  return !samples.empty() && std::ranges::none_of(samples, [&](const SampleInFiles& sample) {
    return std::ranges::any_of(loose.given.inputs,
                               [&](const Input& input) { return sample.has(input.name); });
  });
}

// Leaving out a misspelt input would have the model run on generated values, or on its default.
void expect_no_misspelt_input(const Model& model, const SampleInFiles& sample) {
  std::vector<std::string> missing;
  std::vector<std::string> not_given;
  for (const auto* list : {&model.info().inputs, &model.impl().defaulted_inputs}) {
    for (const ValueInfo& input : *list) {
      if (sample.has(input.name)) continue;
      not_given.push_back(input.name);
      if (list == &model.info().inputs && !input.optional) missing.push_back(input.name);
    }
  }
  const std::vector<std::string>& others = sample.given.other_arrays;
  for (const std::string& name : others) {
    if (const std::string guess = did_you_mean(name, not_given); !guess.empty()) {
      throw Error(ErrorCode::bad_input, fmt::format("there is no input '{}'", name),
                  "an input with a name like it is not given", guess + "rename the array");
    }
  }
  if (others.empty() || missing.empty()) return;
  throw Error(ErrorCode::bad_input, fmt::format("there is no input '{}'", others.front()),
              fmt::format("other arrays are left out only if every input is given, and {} {} not",
                          some_of(missing), missing.size() == 1 ? "is" : "are"),
              "rename the array if it is meant as an input, or give what is missing too");
}

std::vector<std::string> names_of_samples(const std::vector<SampleInFiles>& samples) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  for (const SampleInFiles& sample : samples) {
    const os::Path file = sample.file.has_filename() ? sample.file : sample.file.parent_path();
    std::string name = file.stem().string();
    for (int copy = 2; !taken.insert(name).second; ++copy) {
      name = fmt::format("{}-{}", file.stem().string(), copy);
    }
    names.push_back(std::move(name));
  }
  return names;
}

}  // namespace

std::vector<Inputs> Samples::for_trial() const {
  constexpr std::ptrdiff_t enough = 8;
  return {calls.begin(), calls.begin() + std::min(enough, std::ssize(calls))};
}

Samples read_samples(const Model& model, const std::vector<std::string>& flags, Repeats repeats) {
  std::vector<SampleInFiles> found;
  std::vector<std::string> loose_flags;
  bool has_folder_of_samples = false;
  for (const std::string& flag : flags) {
    if (std::error_code ignored; !std::filesystem::is_directory(flag, ignored)) {
      loose_flags.push_back(flag);
    } else if (model.info().inputs.empty() || !model::data_set_files(flag).empty()) {
      found.push_back({flag, read_inputs(model, flag)});
    } else {
      has_folder_of_samples = true;
      for (const os::Path& file : sample_files(flag)) {
        naming_the_sample(file.string(),
                          [&] { found.push_back({file, read_inputs(model, file.string())}); });
      }
    }
  }
  const std::vector<SampleInFiles> loose = read_loose_files(model, loose_flags, repeats);
  if (loose.size() == 1 && completes(loose[0], found)) {
    for (SampleInFiles& sample : found) sample.add(loose[0].given);
  } else {
    found.insert(found.begin(), loose.begin(), loose.end());
  }

  Samples samples;
  if (has_folder_of_samples || found.size() > 1) samples.names = names_of_samples(found);
  for (SampleInFiles& sample : found) {
    const auto check = [&] {
      expect_no_misspelt_input(model, sample);
      model::check_given(model, sample.given.inputs);
    };
    if (samples.names.empty()) {
      check();
    } else {
      naming_the_sample(sample.file.string(), check);
    }
    samples.calls.push_back(std::move(sample.given.inputs));
    for (const std::string& text : sample.given.conversions) add_once(samples.conversions, text);
    for (const std::string& name : sample.given.other_arrays)
      add_once(samples.ignored_arrays, name);
  }
  for (const std::string& conversion : samples.conversions) print_notice(conversion);
  if (!samples.ignored_arrays.empty()) {
    print_notice("left out what the model does not take: " + some_of(samples.ignored_arrays));
  }
  return samples;
}

std::vector<FirstRun> run_each(const Session& session, const Model& model, const Samples& samples,
                               const Options& options, std::uint64_t seed) {
  std::vector<FirstRun> runs;
  if (samples.names.empty()) {
    runs.push_back(run_first(session, model, samples.calls.empty() ? Inputs() : samples.calls[0],
                             options, seed));
  }
  for (std::size_t i = 0; i < samples.names.size(); ++i) {
    naming_the_sample("the sample " + samples.names[i], [&] {
      runs.push_back(run_first(session, model, samples.calls[i], options, seed));
    });
  }
  return runs;
}

}  // namespace ortwise::cli
