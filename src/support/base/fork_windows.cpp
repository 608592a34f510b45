#include "support/base/fork.hpp"

// Windows has no fork.
namespace ortwise {

ForkFence::ForkFence() noexcept = default;
ForkFence::~ForkFence() = default;

void expect_clean_fork() {}

}  // namespace ortwise
