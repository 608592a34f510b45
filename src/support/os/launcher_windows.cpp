#include <ortwise/error.hpp>

#include "support/os/launcher.hpp"

namespace ortwise::os {

struct Launcher::State {};

Launcher::Launcher(std::function<void()> /*on_ending*/) {}

Launcher::~Launcher() = default;

int Launcher::run(const std::vector<std::string>& command,
                  const std::map<std::string, std::string>& /*variables*/) {
  throw Error(ErrorCode::wrong_platform, "cannot run " + command.at(0) + " through ortwise",
              "exec does not work on Windows", "have the program use ortwise's library");
}

std::stop_token Launcher::token() const { return {}; }

int Launcher::stopped_by() const { return 0; }

void try_to_become(const std::vector<std::string>& /*command*/,
                   const std::map<std::string, std::string>& /*variables*/,
                   const std::function<void()>& /*afterwards*/) {}

int Launcher::end_like(int status) { return status; }

}  // namespace ortwise::os
