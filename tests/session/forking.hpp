#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>

#include <gtest/gtest.h>

namespace ortwise::test {

/// Expects `action` to pass in a forked child, which ends through `leave`. One that hangs is ended
/// by the alarm.
inline void in_child(const std::function<void()>& action, void (*leave)(int) = ::_exit) {
  static_cast<void>(std::fflush(stdout));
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
