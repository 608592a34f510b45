#include <gtest/gtest.h>

#include "decide/judge/trial.hpp"

namespace ortwise::decide {
namespace {

// With five rounds asked for, when the first five give `at_first` and all others `later`.
std::size_t rounds_taken(double at_first, double later) {
  std::vector<double> ratios;
  while (needs_another_round(ratios, 5)) ratios.push_back(ratios.size() < 5 ? at_first : later);
  return ratios.size();
}

TEST(TrialTiming, AClearResultTakesNoFurtherRounds) {
  EXPECT_EQ(rounds_taken(0.5, 0.5), 5U);
  EXPECT_EQ(rounds_taken(1.1, 1.1), 5U);
  EXPECT_EQ(rounds_taken(4, 4), 5U);
}

TEST(TrialTiming, ANearLoserIsTimedUntilItIsClearedOrItsRoundsRunOut) {
  const std::size_t after_noise = rounds_taken(1.6, 1);
  EXPECT_GE(after_noise, 10U);
  EXPECT_LE(after_noise, 11U);
  EXPECT_EQ(rounds_taken(1.6, 1.6), 35U);
}

}  // namespace
}  // namespace ortwise::decide
