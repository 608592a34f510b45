#pragma once

#include "cli/command.hpp"

// One file each.
namespace ortwise::cli {

void add_run(Command& root);
void add_explain(Command& root);
void add_inspect(Command& root);
void add_bench(Command& root);
void add_providers(Command& root);
void add_runtimes(Command& root);
void add_devices(Command& root);
void add_tune(Command& root);
void add_exec(Command& root);
void add_plans(Command& root);
void add_doctor(Command& root);
void add_vocode(Command& root);
void add_completions(Command& root);

}  // namespace ortwise::cli
