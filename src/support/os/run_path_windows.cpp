#include "support/os/run_path.hpp"

// Windows has none: a program's libraries lie beside it.
std::vector<ortwise::os::Path> ortwise::os::run_path() { return {}; }
