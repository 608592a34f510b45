#include <cerrno>

#include "support/os/file_error.hpp"
#include "support/os/mailbox.hpp"

// Only `ortwise exec` has one, and it does not run here.
namespace ortwise::os {

struct Mailbox::State {};

Mailbox::Mailbox(const Path& /*address*/, std::size_t /*most_bytes*/) {}

Mailbox::~Mailbox() = default;

std::optional<std::vector<std::byte>> Mailbox::take(const std::string& /*name*/) { return {}; }

void post(const Path& address, const std::string& /*name*/, std::span<const std::byte> /*parcel*/) {
  fail("write to", address, ENOSYS);
}

}  // namespace ortwise::os
