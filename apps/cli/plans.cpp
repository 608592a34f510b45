#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ortwise/model.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/overwriting.hpp"
#include "cli/plan_check.hpp"
#include "decide/plans/adapting.hpp"
#include "decide/plans/exported.hpp"
#include "decide/plans/files.hpp"
#include "machine/host/budget_words.hpp"
#include "support/base/hash.hpp"
#include "support/base/text.hpp"
#include "support/store/upkeep.hpp"

namespace ortwise::cli {
namespace {

using plans::PlanFile;

struct PlansFlags {
  std::string which;
  std::string output;
  bool all = false;
};

// By a model's file, or by the start of an id. Empty text means all.
std::vector<PlanFile> chosen(const std::string& which) {
  std::vector<PlanFile> list = plans::all_saved();
  if (which.empty()) return list;
  if (os::stamp(which)) {
    list = plans::saved_for(Model::open(which).fingerprint(), absolute(os::Path(which)).string());
  } else {
    std::erase_if(list, [&](const PlanFile& item) {
      return !item.is_folder && !item.file.filename().string().starts_with(which);
    });
  }
  if (!list.empty()) return list;
  throw Error(ErrorCode::usage, fmt::format("there is no plan for '{}'", which),
              "it is neither a tuned model nor a plan's id",
              "see 'ortwise plans' for the ids, or run 'ortwise tune'");
}

Json plans_json(const std::vector<PlanFile>& list) {
  Json json = {{"version", 1}, {"plans", Json::array()}};
  for (const PlanFile& item : list) {
    if (!item.plan) continue;
    json["version"] = std::max(json["version"].get<int>(), item.plan->version());
    json["plans"].push_back(plans::plan_json(*item.plan));
  }
  return json;
}

void tell_of_unreadable(const std::vector<PlanFile>& list) {
  for (const PlanFile& item : list) {
    if (item.is_folder) {
      throw Error(ErrorCode::io, "cannot read the plans in " + item.file.string(), item.problem,
                  "do that, or set ORTWISE_CACHE_DIR to another store");
    }
    if (!item.plan) print_notice(item.complaint());
  }
}

void print_summary(const std::vector<PlanFile>& list) {
  std::vector<Row> rows{{"id", "provider", "objective", "speed-up", "tuned", "model"}};
  for (const PlanFile& item : list) {
    if (!item.plan) continue;
    const plans::Plan& plan = *item.plan;
    const plans::Entry& first = plan.hot.empty() ? plan.general : plan.hot.front();
    rows.push_back({plan.id(), first.candidate.providers.front().name, plan.objective,
                    fmt::format("{:.2f}x", plan.speedup), plan.tuned_at.substr(0, 10),
                    plan.model_path});
  }
  if (rows.size() > 1) return print_table(rows);
  print_line(list.empty() ? "there are no plans; 'ortwise tune MODEL' makes one"
                          : "there are no plans that can be used");
}

// The stored text names the architecture twice, and plans' ids are made from it.
std::string cpu_text(const host::MachineKind& kind) {
  std::vector<std::string> words = split(kind.cpu, ' ');
  if (words.size() > 2 && words[1] == words[2]) words.erase(words.begin() + 1);
  return fmt::format("{}; {}", join(words, " "), host::budget_in_words(kind.cpu_budget));
}

void print_details(const std::vector<PlanFile>& list) {
  const auto entry_text = [](const plans::Entry& entry) {
    return fmt::format("{} on {}, error {:.2g}", plans::describe(entry.candidate),
                       entry.runtime_version, entry.verdict.verification.error.value_or(0));
  };
  for (const PlanFile& item : list) {
    if (!item.plan) continue;
    const plans::Plan& plan = *item.plan;
    if (&item != list.data()) print_line();
    print_field("plan", fmt::format("{}, in {}", plan.id(), item.file.string()));
    print_field("model", plan.model_path.empty() ? plan.model_fingerprint : plan.model_path);
    print_field("tuned",
                fmt::format("{} for {}, {:.2f}x{}{}", plan.tuned_at, plan.objective, plan.speedup,
                            plan.is_from_a_session ? ", in the background" : "",
                            plan.is_conclusive ? "" : ", inconclusive"));
    print_field("cpu", cpu_text(plan.host));
    if (!plan.host.devices.empty()) print_field("devices", plan.host.devices);
    print_field("general", entry_text(plan.general));
    for (const plans::Entry& entry : plan.hot) print_field("hot", entry_text(entry));
  }
}

int show(const std::vector<PlanFile>& list, void (*print)(const std::vector<PlanFile>&)) {
  tell_of_unreadable(list);
  if (wants_json()) {
    print_json(plans_json(list));
  } else {
    print(list);
  }
  return 0;
}

int remove(const PlansFlags& flags) {
  if (flags.which.empty() != flags.all) {
    throw Error(ErrorCode::usage, "cannot tell which plans to remove",
                "it takes a model, an id or --all", "give exactly one of those");
  }
  for (const PlanFile& item : chosen(flags.which)) {
    plans::remove(item);
    print_notice("removed " + item.file.string());
  }
  return show(plans::all_saved(), print_summary);
}

int export_to(PlansFlags flags) {
  if (flags.output.empty() && lower(flags.which).ends_with(".json")) {
    std::swap(flags.which, flags.output);
  }
  if (!flags.output.empty()) expect_safe_export(flags.output, flags.which);
  const auto list = chosen(flags.which);
  if (flags.output.empty()) {
    tell_of_unreadable(list);
    print_json(plans_json(list));
    return 0;
  }
  os::AtomicFile file(flags.output);
  file.write(dump_json(plans_json(list), 2) + '\n');
  file.commit();
  return show(list, print_summary);
}

// Its answers were checked on another machine, so they are checked once more on this one.
plans::Plan on_probation(plans::Plan plan) {
  plans::put_on_probation(plan.general);
  for (plans::Entry& entry : plan.hot) plans::put_on_probation(entry);
  return plan;
}

// As an export, which can be imported again. It is named by its content, so that a later import
// never takes the place of an earlier copy.
os::Path set_aside(const PlanFile& item) {
  const os::Path folder = store::data_folder() / "replaced-plans";
  store::make_folder(folder);
  const std::string text = dump_json(plans_json({item}), 2) + '\n';
  os::Path path = folder / fmt::format("{}.{}.json", item.plan->id(), hash_text(text).substr(0, 8));
  os::AtomicFile file(path);
  file.write(text);
  file.commit();
  return path;
}

void keep_imported(const plans::Plan& plan) {
  plans::expect_folder_writable();
  std::vector<os::Path> copies;
  for (const PlanFile& old : plans::saved_for(plan.model_fingerprint, {})) {
    if (!old.plan || old.plan->id() != plan.id()) continue;
    if (plans::plan_json(on_probation(*old.plan)) == plans::plan_json(plan)) continue;
    copies.push_back(set_aside(old));
  }
  plans::save(plan);
  for (const os::Path& copy : copies) {
    print_notice(
        fmt::format("replaced plan {}; to get it back, import {}", plan.id(), copy.string()));
  }
}

int import_from(const std::string& file) {
  // All are read before any is kept.
  std::vector<PlanFile> list;
  for (plans::Plan& plan : plans::read_exported(os::read_file(file), file)) {
    list.push_back({file, on_probation(std::move(plan))});
  }
  for (const PlanFile& item : list) keep_imported(*item.plan);
  return show(list, print_summary);
}

}  // namespace

void add_plans(Command& root) {
  const auto flags = std::make_shared<PlansFlags>();
  const std::string which_help = "A model's file, or a plan's id";
  Command& command =
      root.add("plans", "List, show, check, remove, export and import the tuner's plans",
               {"ortwise plans", "ortwise plans show model.onnx"});
  command.on_run([] { return show(plans::all_saved(), print_summary); });

  Command& showing = command.add("show", "Show plans in full", {"ortwise plans show model.onnx"});
  showing.option("WHICH", "", flags->which, which_help);
  showing.on_run([flags] { return show(chosen(flags->which), print_details); });

  add_plan_check(command);

  Command& removing = command.add(
      "remove", "Delete plans", {"ortwise plans remove model.onnx", "ortwise plans remove --all"});
  removing.option("WHICH", "", flags->which, which_help);
  removing.flag("--all", flags->all, "Every plan");
  removing.on_run([flags] { return remove(*flags); });

  Command& exporting = command.add("export", "Write plans as JSON, for other machines",
                                   {"ortwise plans export model.onnx --output plans.json"});
  exporting.option("WHICH", "", flags->which, which_help + "; all if left out");
  exporting.option("--output", "FILE.json", flags->output, "Write here instead of stdout");
  exporting.on_run([flags] { return export_to(*flags); });

  Command& importing =
      command.add("import", "Keep the plans from an export", {"ortwise plans import plans.json"});
  importing.required("FILE", flags->which, "What 'ortwise plans export' wrote");
  importing.on_run([flags] { return import_from(flags->which); });
}

}  // namespace ortwise::cli
