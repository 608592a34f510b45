#pragma once

namespace ortwise::os {

/// Has `action` called when the process begins to exit, before the static objects of libraries
/// that threads may still be using are destroyed. It may be called twice. Every call must give the
/// same action; the earlier it is made on the main thread, the better.
void before_exit(void (*action)());

}  // namespace ortwise::os
