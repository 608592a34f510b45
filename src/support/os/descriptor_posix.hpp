#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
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
