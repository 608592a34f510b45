#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>
#include <string>
#include <thread>

#include <gtest/gtest.h>

#include "support/os/files.hpp"
#include "support/os/system.hpp"

namespace ortwise::test {

/// Unlike glibc's, GCC 12's ASan does not take its allocator's locks at a fork, so the child hangs
/// if another thread was allocating, as a session's do while they start. It waits up to 2 s.
inline void let_threads_settle_under_asan() {
  if (!os::variable("ASAN_OPTIONS")) return;
  const auto is_awake = [](const std::string& thread) {
    std::string stat;
    std::getline(std::ifstream("/proc/self/task/" + thread + "/stat"), stat);
    return stat.find(") S ") == std::string::npos;
  };
  for (int tries = 0; tries < 400; ++tries) {
    if (std::ranges::count_if(os::list_folder("/proc/self/task"), is_awake) <= 1) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

/// Expects `action` to pass in a forked child, which ends through `leave`. One that hangs is ended
/// by the alarm.
inline void in_child(const std::function<void()>& action, void (*leave)(int) = ::_exit) {
  static_cast<void>(std::fflush(stdout));
  let_threads_settle_under_asan();
  const pid_t pid = ::fork();
  if (pid == 0) {
    ::alarm(60);
    EXPECT_NO_THROW(action());
    static_cast<void>(std::fflush(stdout));
    leave(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(::waitpid(pid, &status, 0), pid);
  EXPECT_EQ(status, 0);
}

}  // namespace ortwise::test
