#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/os/files.hpp"

namespace ortwise::os {

/// Takes named parcels from other processes into this one's memory, through a local socket.
class Mailbox {
 public:
  /// If it cannot be made at that path, as on Windows, `post` fails.
  Mailbox(const Path& address, std::size_t most_bytes);
  ~Mailbox();

  [[nodiscard]] std::optional<std::vector<std::byte>> take(const std::string& name);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Returns once the mailbox has it. Throws io.
void post(const Path& address, const std::string& name, std::span<const std::byte> parcel);

}  // namespace ortwise::os
