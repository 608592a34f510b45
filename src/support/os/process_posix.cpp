#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/base/stopwatch.hpp"
#include "support/base/text.hpp"
#include "support/os/descriptor_posix.hpp"
#include "support/os/environment_posix.hpp"
#include "support/os/library.hpp"
#include "support/os/process.hpp"
#include "support/os/system.hpp"

#ifdef __APPLE__
#include <TargetConditionals.h>
#if TARGET_OS_OSX
#include <libproc.h>
#endif
#endif

namespace ortwise::os {
namespace {

constexpr int channel_number = 3;
constexpr std::size_t output_kept = 16384;

[[noreturn]] void cannot_start(const std::string& program, int error) {
  throw Error(ErrorCode::io, "cannot start " + program, std::generic_category().message(error),
              "check that it is installed and may be executed");
}

// Above the numbers that the child's ends are moved to.
std::pair<Descriptor, Descriptor> socket_pair(const Path& executable) {
  reserve_standard_streams();
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, private_stream, 0, ends.data()) != 0) cannot_start(executable, errno);
  const Descriptor first(ends[0]);
  const Descriptor second(ends[1]);
  const auto lift = [&](const Descriptor& end) {
    Descriptor lifted(::fcntl(end.get(), F_DUPFD_CLOEXEC, channel_number + 1));
    if (lifted.get() < 0) cannot_start(executable, errno);
    return lifted;
  };
  return {lift(first), lift(second)};
}

std::vector<std::string> environment_without_stand_in() {
  std::map<std::string, std::string> changes;
  if (auto preloaded = raw_variable("LD_PRELOAD")) {
    std::ranges::replace(*preloaded, ' ', ':');
    auto libraries = split(*preloaded, ':');
    std::erase_if(libraries, [](const std::string& file) { return file.ends_with(stand_in_name); });
    changes["LD_PRELOAD"] = join(libraries, ":");
  }
  return environment_with(changes);
}

// `moves` are (from, to) pairs of descriptors. A detached child gets no stdin and no Ctrl-C.
pid_t spawn(const std::vector<std::string>& command, const std::vector<std::pair<int, int>>& moves,
            bool detached) {
  const std::vector<char*> arguments = c_strings(command);
  const std::vector<std::string> environment = environment_without_stand_in();

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const auto& [from, to] : moves) ::posix_spawn_file_actions_adddup2(&actions, from, to);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  if (detached) {
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    sigset_t signals;
    sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  pid_t pid = -1;
  const int error = ::posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(),
                                   c_strings(environment).data());
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  if (error != 0) cannot_start(command[0], error);
  return pid;
}

pid_t wait_for(pid_t pid, int& status) {
  pid_t result = -1;
  while ((result = ::waitpid(pid, &status, 0)) < 0 && errno == EINTR) {
  }
  return result;
}

// Leaves its status to be collected. An application that ignores SIGCHLD has none to collect.
bool has_ended(pid_t pid) {
  siginfo_t info{};
  if (::waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOHANG | WNOWAIT) != 0) {
    return errno == ECHILD;
  }
  return info.si_pid == pid;
}

// Takes along what a provider has started, such as a compiler.
[[noreturn]] void end_child() {
  if (::getpgrp() == ::getpid()) ::kill(0, SIGKILL);
  ::_exit(0);
}

}  // namespace

struct Child::State {
  pid_t pid = -1;
  Descriptor channel;
  Descriptor output_end;
  std::string output;

  // Bounded, so that a child that never stops writing cannot hold off its time limit.
  void drain() {
    std::array<char, 4096> buffer{};
    for (int turn = 0; turn < 256 && output_end.get() >= 0; ++turn) {
      const ssize_t count = ::recv(output_end.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
      if (count == 0) output_end = Descriptor();
      if (count <= 0) break;
      output.append(buffer.data(), static_cast<std::size_t>(count));
    }
    if (output.size() > output_kept) output.erase(0, output.size() - output_kept);
  }

  void wait(short event, int timeout_ms) {
    std::array<pollfd, 2> watched{{{channel.get(), event, 0}, {output_end.get(), POLLIN, 0}}};
    // A fork, of ours or of the child's, may keep the child's end open after its death.
    if (::poll(watched.data(), watched.size(), timeout_ms) == 0 && has_ended(pid)) {
      ::shutdown(channel.get(), SHUT_RDWR);
    }
    drain();
  }
};

Child::Child(const Path& executable) : state_(std::make_unique<State>()) {
  auto [channel, its_channel] = socket_pair(executable);
  auto [output, its_output] = socket_pair(executable);
  state_->pid = spawn({executable},
                      {{its_output.get(), STDOUT_FILENO},
                       {its_output.get(), STDERR_FILENO},
                       {its_channel.get(), channel_number}},
                      /*detached=*/true);
  state_->channel = std::move(channel);
  state_->output_end = std::move(output);
}

Child::~Child() { stop(0); }

bool Child::send(std::span<const std::byte> bytes, const std::function<void()>& while_waiting) {
  return move_all(state_->channel.get(), bytes, MSG_DONTWAIT, [&] {
    while_waiting();
    state_->wait(POLLOUT, 100);
  });
}

bool Child::receive(std::span<std::byte> bytes, const std::function<void()>& while_waiting) {
  return move_all(state_->channel.get(), bytes, MSG_DONTWAIT, [&] {
    while_waiting();
    state_->wait(POLLIN, 100);
  });
}

const std::string& Child::output() {
  state_->drain();
  return state_->output;
}

std::uint64_t Child::resident_bytes() const {
#if defined(__APPLE__) && TARGET_OS_OSX
  proc_taskinfo task{};
  ::proc_pidinfo(state_->pid, PROC_PIDTASKINFO, 0, &task, sizeof task);
  return task.pti_resident_size;
#else
  const auto pages =
      split(try_read_file(fmt::format("/proc/{}/statm", state_->pid)).value_or(""), ' ');
  if (pages.size() < 2) return 0;
  return static_cast<std::uint64_t>(parse_integer(pages[1]).value_or(0) * ::sysconf(_SC_PAGESIZE));
#endif
}

Exit Child::stop(int grace_ms) {
  const pid_t pid = state_->pid;
  if (pid < 0) return {};
  // Unlike closing, this reaches the child even if a fork of ours holds the descriptor too.
  ::shutdown(state_->channel.get(), SHUT_RDWR);
  state_->channel = Descriptor();
  for (const Stopwatch watch; !has_ended(pid) && watch.ms() < grace_ms;) state_->wait(0, 1);
  state_->pid = -1;
  // The whole group, even if the child has ended by itself.
  ::kill(-pid, SIGKILL);
  int status = 0;
  if (wait_for(pid, status) < 0) {
    return {"a status that the application's SIGCHLD handling took", true};
  }
  if (!WIFSIGNALED(status)) return {fmt::format("exit status {}", WEXITSTATUS(status))};
  return {fmt::format("signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status))),
          std::ranges::count(std::array{SIGKILL, SIGTERM, SIGHUP, SIGINT}, WTERMSIG(status)) > 0};
}

bool parent::attach() {
  struct stat status{};
  if (::fstat(channel_number, &status) != 0 || !S_ISSOCK(status.st_mode)) return false;
  ::fcntl(channel_number, F_SETFD, FD_CLOEXEC);
  // A crash here is an expected outcome, not one to dump gigabytes for.
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  // A thread, because the main one may be stuck in a driver when the parent dies.
  std::thread([first = ::getppid()] {
    while (::getppid() == first) {
      pollfd hang_up{channel_number, 0, 0};
      if (::poll(&hang_up, 1, 200) > 0) break;
    }
    end_child();
  }).detach();
  return true;
}

bool parent::send(std::span<const std::byte> bytes) {
  if (!move_all(channel_number, bytes, 0, [] {})) end_child();
  return true;
}

bool parent::receive(std::span<std::byte> bytes) {
  if (!move_all(channel_number, bytes, 0, [] {})) end_child();
  return true;
}

bool run_program(const std::vector<std::string>& command) {
  reserve_standard_streams();
  // An inherited SIG_IGN would throw the status away.
  struct sigaction handling{};
  ::sigaction(SIGCHLD, nullptr, &handling);
  if (handling.sa_handler == SIG_IGN) static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  int status = 0;
  const pid_t pid = spawn(command, {{STDERR_FILENO, STDOUT_FILENO}}, /*detached=*/false);
  return wait_for(pid, status) == pid && status == 0;
}

}  // namespace ortwise::os
