#include "decide/tune/space.hpp"

#include <algorithm>
#include <set>

#include <ortwise/error.hpp>

#include "engine/configuration.hpp"
#include "engine/tunable_entries.hpp"
#include "graph/passes.hpp"
#include "graph/recipe.hpp"
#include "machine/hardware/cpu.hpp"
#include "machine/providers/catalogue.hpp"
#include "machine/providers/options.hpp"
#include "machine/runtime/runtime.hpp"

namespace ortwise::tuning {
namespace {

bool reduces_precision(const Candidate& candidate) {
  return engine::traits_of(candidate).reduces_precision;
}

void add_candidate(std::vector<Candidate>& list, Candidate candidate) {
  if (std::ranges::count(list, candidate) == 0) list.push_back(std::move(candidate));
}

// In its stage, at its place in the list of all passes.
void add_pass(Recipe& recipe, const Pass& pass) {
  if (graph::has_pass(recipe, pass.name)) return;
  const auto spec_of = [](const Pass& item) { return &graph::pass_named(item.name); };
  auto& stage = spec_of(pass)->stage == graph::Stage::before ? recipe.before : recipe.after;
  stage.insert(std::ranges::upper_bound(stage, spec_of(pass), {}, spec_of), pass);
}

std::vector<Pass> passes_for(const Candidate& candidate, const Recipe& offered) {
  // They were found in the model, and a variant's graph is another.
  if (!candidate.variant.empty()) return {};
  std::vector<Pass> passes = offered.before;
  if (engine::traits_of(candidate).cpu_only) {
    passes.insert(passes.end(), offered.after.begin(), offered.after.end());
  }
  return passes;
}

}  // namespace

Candidate Space::with_exact_passes(Candidate candidate) const {
  for (const Pass& pass : passes_for(candidate, model_.exact_passes)) {
    add_pass(candidate.recipe, pass);
  }
  return candidate;
}

std::vector<Candidate> Space::with_other_passes(const Candidate& candidate) const {
  std::vector<Candidate> list;
  for (const Pass& pass : passes_for(candidate, model_.exact_passes)) {
    Recipe& recipe = list.emplace_back(candidate).recipe;
    if (std::erase(recipe.before, pass) + std::erase(recipe.after, pass) == 0) {
      add_pass(recipe, pass);
    }
  }
  return list;
}

std::vector<Candidate> Space::with_other_entries(const Candidate& candidate) const {
  if (how_.objective == Objective::memory) return {};
  const auto phase =
      how_.objective == Objective::startup ? engine::Phase::opening : engine::Phase::running;
  const int release = runtime::minor_version(host::runtime_of(machine_, candidate).version);
  std::vector<Candidate> list;
  for (const auto& [key, value] :
       engine::tunable_entries(model_.info, candidate.settings, release, phase)) {
    if (candidate.settings.entries.contains(key)) continue;
    list.emplace_back(candidate).settings.entries[key] = value;
  }
  return list;
}

bool Space::admits(const Candidate& candidate) const {
  if (!may_reduce_.recipes && !request_.recipe && graph::reduces_precision(candidate.recipe)) {
    return false;
  }
  return may_reduce_.all || candidate.providers.front().name == may_reduce_.provider ||
         !reduces_precision(candidate);
}

std::vector<std::vector<Provider>> Space::chains() const {
  if (request_.source == Source::explicit_list) return {request_.list};
  std::vector<std::vector<Provider>> list;
  if (request_.source == Source::fallback) {
    for (const Provider& provider : request_.list) list.push_back({provider});
    return list;
  }
  for (const std::string& name : machine_.host.available_providers) {
    // A plugin may call itself anything, and only such names can be asked for.
    if (!name.ends_with("ExecutionProvider")) continue;
    const auto& spec = providers::spec_of(name);
    if (spec.remote || !providers::runs_on(spec, machine_.host)) continue;
    for (const Provider& provider :
         spec.per_device ? spec.per_device(machine_.host) : std::vector<Provider>{spec.token}) {
      list.push_back({provider});
    }
  }
  // Another release of the CPU provider is the least likely to gain.
  std::ranges::stable_partition(list,
                                [](const auto& chain) { return !providers::is_cpu(chain[0]); });
  return list;
}

std::vector<Candidate> Space::families() const {
  std::vector<Candidate> list;
  for (const auto& chain : chains()) {
    std::set<std::string> versions;
    for (const RuntimeInfo& runtime : machine_.inventory.runtimes) {
      if (versions.contains(runtime.version)) continue;
      Candidate candidate{.providers = chain, .runtime = runtime.path};
      try {
        candidate = host::place_on(machine_, decide::complete(candidate, request_, machine_.host));
      } catch (const Error&) {
        continue;
      }
      versions.insert(runtime.version);
      if (!admits(candidate)) {
        const auto others = with_other_options(candidate);
        if (!others.empty()) candidate = others.front();
      }
      add_candidate(list, std::move(candidate));
    }
  }
  const std::vector<Candidate> originals = list;
  for (const auto& file : how_.variants) {
    for (Candidate candidate : originals) {
      candidate.variant = absolute(file);
      add_candidate(list, std::move(candidate));
    }
  }
  return list;
}

std::vector<Candidate> Space::with_other_options(const Candidate& candidate) const {
  const Provider& provider = candidate.providers.front();
  std::vector<Provider> held = request_.list;
  held.insert(held.end(), request_.weak_options.begin(), request_.weak_options.end());
  held.insert(held.end(), request_.strong_options.begin(), request_.strong_options.end());
  std::vector<Candidate> list;
  const auto& spec = providers::spec_of(provider);
  providers::Tunable tunable = spec.tunable;
  if (how_.objective == Objective::throughput) {
    std::ranges::copy(spec.tunable_for_crowds, std::back_inserter(tunable));
  }
  for (const auto& [option, values] : tunable) {
    for (const OptionValue& value : values) {
      Candidate other = candidate;
      Provider& changed = other.providers.front();
      try {
        Provider change(provider.name);
        change.options[option] = value;
        providers::overlay(changed, change);
        for (const Provider& given : held) {
          if (given.name == provider.name) providers::overlay(changed, given);
        }
        changed = providers::validated(changed);
      } catch (const Error&) {
        // The device has no such mode.
        continue;
      }
      const bool spells_out_default = value == values.front() && provider.raw.empty() &&
                                      !provider.options.contains(option) &&
                                      reduces_precision(other) == reduces_precision(candidate);
      if (!spells_out_default && admits(other) &&
          providers::ort_options(changed) != providers::ort_options(provider)) {
        add_candidate(list, std::move(other));
      }
    }
  }
  return list;
}

std::vector<int> Space::thread_counts() const {
  const CpuBudget& cpu = machine_.host.cpu;
  const int cores = hardware::default_threads(cpu);
  std::vector<int> counts{cores, 1, cores / 2, cores / 4, cores * 3 / 4, cores / how_.callers};
  if (!cpu.quota) counts.push_back(cpu.allowed);
  std::erase(counts, 0);
  return counts;
}

std::vector<Candidate> Space::neighbours(const Candidate& candidate) const {
  std::vector<Candidate> list = with_other_options(candidate);
  const auto add_all = [&](const std::vector<Candidate>& others) {
    for (const Candidate& other : others) {
      if (other != candidate) add_candidate(list, other);
    }
  };
  const bool on_cpu = engine::traits_of(candidate).cpu_only;
  add_all({with_exact_passes(candidate)});
  // An unset value stands for the default, so that no candidate has two spellings.
  const auto vary = [&]<class T>(std::optional<T> SessionSettings::* setting,
                                 const std::vector<std::optional<T>>& values) {
    if ((request_.settings.*setting).has_value()) return;
    for (const auto& value : values) {
      Candidate other = candidate;
      other.settings.*setting = value;
      if (engine::effective_settings(other) != engine::effective_settings(candidate)) {
        add_candidate(list, std::move(other));
      }
    }
  };
  if (request_.settings.intra_op_threads.value_or(0) == 0) {
    for (const int threads : thread_counts()) {
      Candidate other = candidate;
      other.settings.intra_op_threads = threads;
      if (other != candidate) add_candidate(list, std::move(other));
    }
  }
  // Another provider may compile for minutes, so it gets the passes all together or not at all.
  if (on_cpu) add_all(with_other_passes(candidate));
  if (candidate.settings.intra_op_threads > 1) {
    vary(&SessionSettings::spinning, {std::nullopt, Spinning::never, Spinning::always});
  }
  // A provider that compiles may do better with the graph as its author wrote it.
  vary(&SessionSettings::optimization,
       {std::nullopt, on_cpu ? Optimization::extended : Optimization::none, Optimization::basic});
  if (on_cpu) add_all(with_other_entries(candidate));
  if (on_cpu) vary(&SessionSettings::memory_pattern, {std::nullopt, false});
  if (how_.objective == Objective::memory) vary(&SessionSettings::cpu_arena, {std::nullopt, false});
  return list;
}

}  // namespace ortwise::tuning
