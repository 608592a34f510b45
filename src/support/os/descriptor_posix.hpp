#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <span>
#include <utility>

namespace ortwise::os {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

using FileId = std::pair<dev_t, ino_t>;

inline FileId id_of(const struct stat& status) { return {status.st_dev, status.st_ino}; }

/// A file's descriptor that outlives the call that opened it. The application may close it, as
/// daemons do, and get the number again for a file of its own, which must then be left alone.
class KeptDescriptor {
 public:
  explicit KeptDescriptor(Descriptor descriptor) : number_(descriptor.release()) {
    struct stat status{};
    if (::fstat(number_, &status) == 0) id_ = id_of(status);
  }
  KeptDescriptor(const KeptDescriptor&) = delete;
  KeptDescriptor& operator=(const KeptDescriptor&) = delete;
  ~KeptDescriptor() {
    if (is_ours()) ::close(number_);
  }

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] bool is_ours() const {
    struct stat status{};
    return ::fstat(number_, &status) == 0 && id_of(status) == id_;
  }

 private:
  int number_;
  FileId id_;
};

#ifdef SOCK_CLOEXEC
inline constexpr int private_stream = SOCK_STREAM | SOCK_CLOEXEC;
#else
inline constexpr int private_stream = SOCK_STREAM;
#endif

inline ssize_t move_some(int socket, std::span<const std::byte> bytes, int flags) {
  return ::send(socket, bytes.data(), bytes.size(), flags | MSG_NOSIGNAL);
}

inline ssize_t move_some(int socket, std::span<std::byte> bytes, int flags) {
  return ::recv(socket, bytes.data(), bytes.size(), flags);
}

/// Sends constant bytes and receives into others. Calls `wait` whenever the socket is not ready.
template <class Byte, class Wait>
bool move_all(int socket, std::span<Byte> bytes, int flags, Wait wait) {
  while (!bytes.empty()) {
    const ssize_t count = move_some(socket, bytes, flags);
    if (count > 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(count));
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      wait();
    } else {
      return false;
    }
  }
  return true;
}

/// If the application has closed a standard stream, the next file opened would take its number,
/// and with it the log. So the number gets a stand-in, on which writing still fails.
inline void reserve_standard_streams() {
  if (::fcntl(0, F_GETFD) >= 0 && ::fcntl(1, F_GETFD) >= 0 && ::fcntl(2, F_GETFD) >= 0) return;
  while (true) {
    Descriptor stand_in(::open("/dev/null", O_RDONLY | O_CLOEXEC));
    if (stand_in.get() < 0 || stand_in.get() > STDERR_FILENO) return;
    static_cast<void>(stand_in.release());
  }
}

/// Negative, with errno set, on failure.
inline Descriptor open_file(const std::filesystem::path& file, int flags, mode_t mode = 0) {
  reserve_standard_streams();
  return Descriptor(::open(file.c_str(), flags | O_CLOEXEC, mode));
}

}  // namespace ortwise::os
