#include <poll.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <map>
#include <mutex>
#include <thread>

#include "support/os/descriptor_posix.hpp"
#include "support/os/file_error.hpp"
#include "support/os/mailbox.hpp"

namespace ortwise::os {
namespace {

struct Label {
  std::array<char, 128> name{};
  std::uint64_t size = 0;
};

// Negative, with errno set, on failure.
Descriptor socket_at(Path path, int (*join)(int, const sockaddr*, socklen_t)) {
#ifdef __linux__
  // A socket's name has room for about a hundred bytes, and a folder's may be longer.
  const Descriptor folder = open_file(path.parent_path(), O_PATH);
  path = Path("/proc/self/fd") / std::to_string(folder.get()) / path.filename();
#endif
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  errno = ENAMETOOLONG;
  if (path.native().size() >= sizeof address.sun_path) return Descriptor();
  path.native().copy(std::data(address.sun_path), path.native().size());
  reserve_standard_streams();
  Descriptor socket(::socket(AF_UNIX, private_stream, 0));
  const bool joined =
      join(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  return joined ? std::move(socket) : Descriptor();
}

template <class Byte>
bool transfer(const Descriptor& socket, std::span<Byte> bytes) {
  return move_all(socket.get(), bytes, 0, [] {});
}

}  // namespace

struct Mailbox::State {
  void serve(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      pollfd waiting{listener.get(), POLLIN, 0};
      if (::poll(&waiting, 1, 200) > 0)
        receive(Descriptor(::accept(listener.get(), nullptr, nullptr)));
    }
  }

  // Hanging up is the refusal.
  void receive(const Descriptor& sender) {
    Label label;
    if (!transfer(sender, std::span<std::byte>(std::as_writable_bytes(std::span(&label, 1)))))
      return;
    label.name.back() = 0;
    if (label.size > room) return;
    std::vector<std::byte> parcel(label.size);
    if (!transfer(sender, std::span(parcel))) return;
    const std::scoped_lock lock(mutex);
    if (parcels.try_emplace(label.name.data(), std::move(parcel)).second) room -= label.size;
    const std::byte receipt{};
    transfer(sender, std::span(&receipt, 1));
  }

  Descriptor listener;
  std::size_t room = 0;
  std::mutex mutex;
  std::map<std::string, std::vector<std::byte>> parcels;
  std::jthread thread;
};

Mailbox::Mailbox(const Path& address, std::size_t most_bytes) : state_(std::make_unique<State>()) {
  state_->listener = socket_at(address, ::bind);
  state_->room = most_bytes;
  if (::listen(state_->listener.get(), SOMAXCONN) != 0) return;
  state_->thread = std::jthread([this](const std::stop_token& stop) { state_->serve(stop); });
}

Mailbox::~Mailbox() { state_->thread = {}; }

std::optional<std::vector<std::byte>> Mailbox::take(const std::string& name) {
  const std::scoped_lock lock(state_->mutex);
  auto parcel = state_->parcels.extract(name);
  return parcel ? std::optional(std::move(parcel.mapped())) : std::nullopt;
}

void post(const Path& address, const std::string& name, std::span<const std::byte> parcel) {
  const Descriptor socket = socket_at(address, ::connect);
  if (socket.get() < 0) fail("write to", address);
  Label label{.size = parcel.size()};
  name.copy(label.name.data(), label.name.size() - 1);
  std::byte receipt{};
  if (!transfer(socket, std::span<const std::byte>(std::as_bytes(std::span(&label, 1)))) ||
      !transfer(socket, parcel) || !transfer(socket, std::span(&receipt, 1))) {
    fail("write to", address, EFBIG);
  }
}

}  // namespace ortwise::os
