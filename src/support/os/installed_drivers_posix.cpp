#include "support/os/installed_drivers.hpp"

namespace ortwise::os {

std::set<std::pair<std::string, std::string>> installed_drivers() { return {}; }

}  // namespace ortwise::os
