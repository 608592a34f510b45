#include "support/os/exit.hpp"

namespace ortwise::os {

// Windows ends the other threads before it lets any DLL clean up.
void before_exit(void (* /*action*/)()) {}

}  // namespace ortwise::os
