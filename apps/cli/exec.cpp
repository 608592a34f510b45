#include <ortwise/error.hpp>

#include "api/session/recording.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/exec_tuning.hpp"
#include "decide/choice/request.hpp"
#include "support/base/log.hpp"
#include "support/os/launcher.hpp"
#include "support/os/library.hpp"
#include "support/os/run_path.hpp"
#include "support/os/scratch.hpp"
#include "support/os/system.hpp"

namespace ortwise::cli {
namespace {

constexpr std::size_t most_model_bytes = std::size_t{2} << 30U;

struct ExecFlags {
  bool keep_cpu = false;
  bool tune = false;
  bool ignore_padding = false;
  std::optional<double> budget;
  std::optional<double> tolerance;
  std::vector<std::string> program;
};

// In a wheel, an installation or a build folder.
os::Path find_part(const std::string& name) {
  const os::Path own = os::executable_file().parent_path();
  const os::Path above = own.parent_path();
  std::vector<os::Path> folders{own, above / "python/ortwise", above / "lib/ortwise"};
  for (const os::Path& folder : os::run_path()) {
    if (folder.is_absolute()) folders.push_back(folder);
  }
  for (const os::Path& folder : folders) {
    if (os::stamp(folder / name)) return folder / name;
  }
  throw Error(ErrorCode::io, "cannot find " + name, "it is not in or beside " + own.string(),
              "install the whole of ortwise");
}

// These lists cannot hold a name with a colon, nor LD_PRELOAD one with a space.
std::string prepended(const std::string& variable, os::Path entry, const os::Path& scratch) {
  const char* separators = variable == "LD_PRELOAD" ? ": " : ":";
  if (entry.string().find_first_of(separators) != std::string::npos && !scratch.empty()) {
    std::filesystem::create_symlink(entry, scratch / entry.filename());
    entry = scratch / entry.filename();
  }
  const auto rest = os::variable(variable);
  return entry.string() + (rest ? ':' + *rest : "");
}

std::map<std::string, std::string> variables_for(const ExecFlags& flags, const os::Path& scratch) {
  std::map<std::string, std::string> variables{
      {session::keep_cpu_variable, flags.keep_cpu ? "1" : "0"}};
  if (os::platform() != "windows") {
    variables["PYTHONPATH"] = prepended("PYTHONPATH", find_part("_exec_site"), scratch);
  }
  if (os::platform() == "linux") {
    variables["LD_PRELOAD"] = prepended("LD_PRELOAD", find_part(os::stand_in_name), scratch);
    // AddressSanitizer refuses to start behind any preloaded library.
    variables["ASAN_OPTIONS"] = prepended("ASAN_OPTIONS", "verify_asan_link_order=0", scratch);
  }
  if (!scratch.empty()) variables[session::seen_variable] = (scratch / "seen").string();
  if (flags.ignore_padding) variables[decide::ignore_padding_variable] = "1";
  // The launcher tunes afterwards, on the same calls.
  if (flags.tune) variables["ORTWISE_TUNE"] = "off";
  if (flags.tune) variables[session::inputs_variable] = scratch.string();
  return variables;
}

void expect_sense(const ExecFlags& flags) {
  if (flags.program.empty()) {
    throw Error(ErrorCode::usage, "there is nothing to run", "no program was named",
                "write it as 'ortwise exec -- PROGRAM ARGUMENTS'");
  }
  if (!flags.tune && (flags.budget || flags.tolerance)) {
    throw Error(ErrorCode::usage, "--budget and --tolerance need --tune", "they are for tuning",
                "add --tune, or leave them out");
  }
}

// Negative for a signal.
int launch(const ExecFlags& flags) {
  std::optional<os::ScratchFolder> folder;
  try {
    folder.emplace();
  } catch (const Error&) {
    // A read-only container can be served all the same.
    if (flags.tune) throw;
  }
  const os::Path scratch = folder ? folder->path() : "";
  const auto variables = variables_for(flags, scratch);
  const auto warn_unless_seen = [&] {
    if (!folder || os::stamp(scratch / "seen")) return;
    log(LogLevel::warning,
        "ortwise served no session of " + flags.program[0] +
            ". If it opened a model, it may use a Python without the ortwise package, have ONNX "
            "Runtime linked in statically, or have dropped LD_PRELOAD or PYTHONPATH on the way");
  };
  if (!flags.tune) {
    os::try_to_become(flags.program, variables, [&] {
      warn_unless_seen();
      folder.reset();
    });
  }
  std::optional<os::Mailbox> models;
  if (flags.tune) models.emplace(scratch / session::mailbox_name, most_model_bytes);
  os::Launcher launcher([&] {
    if (flags.tune) keep_recordings(scratch);
  });
  const int status = launcher.run(flags.program, variables);
  warn_unless_seen();
  if (!flags.tune || launcher.stopped_by() != 0) return status;
  tune_recordings(scratch, *models,
                  {flags.budget, flags.tolerance, launcher.token(), flags.ignore_padding});
  if (launcher.stopped_by() == 0) return status;
  print_notice("tuning was cut short; the plans that were made are kept");
  return -launcher.stopped_by();
}

}  // namespace

void add_exec(Command& root) {
  const auto flags = std::make_shared<ExecFlags>();
  Command& command =
      root.add("exec", "Run a program that was written for ONNX Runtime through ortwise",
               {"ortwise exec -- python app.py", "ortwise exec --tune -- python app.py"});
  command.flag("--keep-cpu", flags->keep_cpu, "Take a CPU-only list of providers at its word");
  command.flag("--tune", flags->tune, "Record inputs, then leave plans for the next start");
  command.number("--budget", "SECONDS", flags->budget, 0.1, 1e6,
                 "For tuning each model (60 to 600)");
  command.number("--tolerance", "E", flags->tolerance, 0, 1e6,
                 "The relative error that a plan may have");
  command.flag("--ignore-padding", flags->ignore_padding,
               "Tuning may change the outputs at padded positions");
  command.rest("PROGRAM", flags->program, "With its arguments, best after --");
  command.on_run([flags] {
    expect_sense(*flags);
    return os::Launcher::end_like(launch(*flags));
  });
}

}  // namespace ortwise::cli
