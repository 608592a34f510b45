#include <gtest/gtest.h>

#include "support/os/scratch.hpp"

namespace ortwise::os {
namespace {

namespace fs = std::filesystem;

#ifndef _WIN32
TEST(Scratch, ASweepRemovesOnlyWhatNobodyHolds) {
  const ScratchFolder held;
  const Path left = held.path().string() + "-left";
  const Path link = held.path().string() + "-link";
  fs::create_directories(held.path() / "inner/kept");
  fs::create_directory_symlink(held.path() / "inner", link);
  // Whole, since another test's process may sweep at any moment.
  fs::create_directories(held.path() / "model/weights");
  fs::rename(held.path() / "model", left);
  sweep_scratch();
  EXPECT_FALSE(fs::exists(left));
  EXPECT_TRUE(fs::exists(held.path() / "inner/kept"));
  EXPECT_TRUE(fs::remove(link));
}
#endif

}  // namespace
}  // namespace ortwise::os
