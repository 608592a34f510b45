#pragma once

#include "machine/hardware/root.hpp"

namespace ortwise::hardware {

/// The files that detection reads in `root`, with nothing that identifies the machine.
[[nodiscard]] Root::Files capture(Root root);

/// Writes a zip archive without links, so that any tool unpacks it right. Throws io.
void write_capture(const os::Path& file, const Root::Files& files);

}  // namespace ortwise::hardware
