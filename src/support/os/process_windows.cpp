#include "support/os/api_windows.hpp"

// It needs windows.h first.
#include <psapi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <random>

#include <fmt/core.h>

#include "support/base/stopwatch.hpp"
#include "support/base/text.hpp"
#include "support/os/process.hpp"
#include "support/os/spawn_windows.hpp"

namespace ortwise::os {
namespace {

constexpr std::size_t output_kept = 16384;
constexpr DWORD pipe_size = 1U << 20U;
// What Task Manager and taskkill use too.
constexpr DWORD killed_status = 1;

HANDLE parent_channel = nullptr;

// Only a named pipe can be waited on with a time limit. Its one instance is ours at both ends.
std::pair<Handle, Handle> channel_pair(const Path& executable) {
  std::random_device random;
  const Path name = fmt::format(R"(\\.\pipe\ortwise-{:08x}{:08x})", random(), random());
  Handle ours(::CreateNamedPipeW(
      name.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
      PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, pipe_size, pipe_size, 0, nullptr));
  if (!ours) cannot_start(executable);
  Handle its(::CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr, OPEN_EXISTING, 0,
                           nullptr));
  if (!its) cannot_start(executable);
  return {std::move(ours), std::move(its)};
}

// Everything in it ends when its last handle closes, as it does when this process dies.
Handle make_job(const Path& executable) {
  Handle job(::CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  if (!job || ::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits,
                                        sizeof limits) == 0) {
    cannot_start(executable);
  }
  return job;
}

DWORD piece(std::size_t size) { return static_cast<DWORD>(std::min<std::size_t>(size, pipe_size)); }

bool move_some(HANDLE pipe, std::span<const std::byte> bytes, DWORD* count, OVERLAPPED* later) {
  return ::WriteFile(pipe, bytes.data(), piece(bytes.size()), count, later) != 0;
}

bool move_some(HANDLE pipe, std::span<std::byte> bytes, DWORD* count, OVERLAPPED* later) {
  return ::ReadFile(pipe, bytes.data(), piece(bytes.size()), count, later) != 0;
}

Exit describe(DWORD status) {
  static const std::map<DWORD, Exit> known{{0xC0000005, {"access violation"}},
                                           {0xC0000017, {"out of memory", true}},
                                           {0xC000001D, {"illegal instruction"}},
                                           {0xC0000094, {"division by zero"}},
                                           {0xC0000095, {"integer overflow"}},
                                           {0xC00000FD, {"stack overflow"}},
                                           {0xC000012D, {"out of memory", true}},
                                           {0xC0000135, {"a DLL is missing"}},
                                           {0xC000013A, {"interrupted", true}},
                                           {0xC0000374, {"corrupt heap"}},
                                           {0xC0000409, {"aborted"}},
                                           {0xE06D7363, {"C++ exception"}},
                                           {0xFFFFFFFF, {"ended from outside", true}}};
  if (status < 0x80000000) return {fmt::format("exit status {}", status), status == killed_status};
  const auto found = known.find(status);
  if (found == known.end()) return {fmt::format("exception {:#x}", status)};
  return {fmt::format("exception {:#x} ({})", status, found->second.description),
          found->second.killed};
}

// ExitProcess would run the destructors of every DLL, in which providers hang and crash.
void end_now(DWORD status) { ::TerminateProcess(::GetCurrentProcess(), status); }

template <class Byte>
bool move_with_parent(std::span<Byte> bytes) {
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    if (!move_some(parent_channel, bytes, &count, nullptr)) end_now(0);
  }
  return true;
}

}  // namespace

struct Child::State {
  Handle job;
  Handle process;
  Handle channel;
  Handle moved{::CreateEventW(nullptr, TRUE, FALSE, nullptr)};
  Handle output_end;
  std::string output;

  // Takes only what is there, so that a child that never stops writing cannot hold off its limit.
  void drain() {
    DWORD count = 0;
    ::PeekNamedPipe(output_end.get(), nullptr, 0, nullptr, &count, nullptr);
    if (count == 0) return;
    std::string fresh(count, '\0');
    ::ReadFile(output_end.get(), fresh.data(), count, &count, nullptr);
    output.append(fresh, 0, count);
    if (output.size() > output_kept) output.erase(0, output.size() - output_kept);
  }

  // The process is watched too, as a child of its own may hold the pipe open.
  void await_transfer(const std::function<void()>& while_waiting) {
    const std::array watched{moved.get(), process.get()};
    do {
      drain();
      while_waiting();
    } while (::WaitForMultipleObjects(2, watched.data(), FALSE, 100) == WAIT_TIMEOUT);
  }

  // Sends constant bytes and receives into others.
  template <class Byte>
  bool move_all(std::span<Byte> bytes, const std::function<void()>& while_waiting) {
    while (!bytes.empty()) {
      OVERLAPPED transfer{.hEvent = moved.get()};
      if (!move_some(channel.get(), bytes, nullptr, &transfer)) {
        if (::GetLastError() != ERROR_IO_PENDING) return false;
        // The system must let go of `transfer` and `bytes`, even if `while_waiting` throws.
        const auto finish = [&](OVERLAPPED* pending) {
          if (channel) ::CancelIoEx(channel.get(), pending);
          ::WaitForSingleObject(moved.get(), INFINITE);
        };
        const std::unique_ptr<OVERLAPPED, decltype(finish)> finishing(&transfer, finish);
        await_transfer(while_waiting);
      }
      DWORD count = 0;
      if (::GetOverlappedResult(channel.get(), &transfer, &count, FALSE) == 0) return false;
      bytes = bytes.subspan(count);
    }
    return true;
  }
};

Child::Child(const Path& executable) : state_(std::make_unique<State>()) {
  auto [channel, its_channel] = channel_pair(executable);
  HANDLE reading = nullptr;
  HANDLE writing = nullptr;
  if (::CreatePipe(&reading, &writing, nullptr, pipe_size) == 0) cannot_start(executable);
  state_->output_end = Handle(reading);
  const Handle its_output(writing);
  state_->channel = std::move(channel);
  state_->job = make_job(executable);
  state_->process = spawn({.program = executable,
                           .output = its_output.get(),
                           .channel = its_channel.get(),
                           .job = state_->job.get()});
}

Child::~Child() { stop(0); }

bool Child::send(std::span<const std::byte> bytes, const std::function<void()>& while_waiting) {
  return state_->move_all(bytes, while_waiting);
}

bool Child::receive(std::span<std::byte> bytes, const std::function<void()>& while_waiting) {
  return state_->move_all(bytes, while_waiting);
}

const std::string& Child::output() {
  state_->drain();
  return state_->output;
}

std::uint64_t Child::resident_bytes() const {
  PROCESS_MEMORY_COUNTERS counters{};
  ::K32GetProcessMemoryInfo(state_->process.get(), &counters, sizeof counters);
  return counters.WorkingSetSize;
}

Exit Child::stop(int grace_ms) {
  const Handle process = std::move(state_->process);
  if (!process) return {};
  ::CancelIoEx(state_->channel.get(), nullptr);
  state_->channel = Handle();
  for (const Stopwatch watch;
       watch.ms() < grace_ms && ::WaitForSingleObject(process.get(), 10) == WAIT_TIMEOUT;) {
    state_->drain();
  }
  ::TerminateJobObject(state_->job.get(), killed_status);
  // A thread that is stuck in a driver can keep even a killed process from ending.
  DWORD status = killed_status;
  if (::WaitForSingleObject(process.get(), 5000) == WAIT_OBJECT_0) {
    ::GetExitCodeProcess(process.get(), &status);
  }
  return describe(status);
}

bool parent::attach() {
  const std::string line = narrow(::GetCommandLineW());
  const std::string last = line.substr(line.rfind(' ') + 1);
  if (!last.starts_with(channel_flag)) return false;
  const auto number = parse_integer(last.substr(std::string_view(channel_flag).size()));
  parent_channel = ::LongToHandle(static_cast<LONG>(number.value_or(0)));
  if (::GetFileType(parent_channel) != FILE_TYPE_PIPE) return false;
  ::SetHandleInformation(parent_channel, HANDLE_FLAG_INHERIT, 0);
  // A crash here is an expected outcome, not one for a dialog, a debugger or a report.
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  ::SetUnhandledExceptionFilter([](EXCEPTION_POINTERS* crash) -> LONG {
    end_now(crash->ExceptionRecord->ExceptionCode);
    return EXCEPTION_EXECUTE_HANDLER;
  });
  // The C library buffers a stderr that is a pipe, which would lose the last words.
  std::setvbuf(stderr, nullptr, _IONBF, 0);
  return true;
}

bool parent::send(std::span<const std::byte> bytes) { return move_with_parent(bytes); }

bool parent::receive(std::span<std::byte> bytes) { return move_with_parent(bytes); }

}  // namespace ortwise::os
