#include <cmath>
#include <map>
#include <random>
#include <set>

#include <gmock/gmock.h>

#include "decide/tune/confirmation.hpp"
#include "decide/tune/search.hpp"
#include "decide/tune/statistics.hpp"

namespace ortwise::tuning {
namespace {

// True costs under a drift that doubles and halves them, with noise and the odd spike on top.
class ScriptedLab : public Lab {
 public:
  explicit ScriptedLab(std::vector<double> true_costs, unsigned seed = 1)
      : costs(std::move(true_costs)), random_(seed) {}

  bool enter(Id id) override {
    if (wrong.contains(id) || (crashing.contains(id) && measured[id] > lifetime)) return false;
    live.insert(id);
    most_live = std::max(most_live, live.size());
    return true;
  }

  std::optional<double> measure(Id id) override {
    EXPECT_TRUE(live.contains(id)) << id;
    ++measured[id];
    ++steps;
    if (crashing.contains(id) && measured[id] > lifetime) return std::nullopt;
    const double drift = std::pow(2, std::sin(steps / 150.0));
    const double spike = std::bernoulli_distribution(0.05)(random_) ? 1.6 : 1;
    return costs.at(id) * drift * spike * std::lognormal_distribution(0.0, noise)(random_);
  }

  void release(Id id) override { live.erase(id); }
  bool has_room() override { return live.size() < room; }
  bool has_time() override { return steps < budget; }
  std::vector<Id> neighbours(Id id) override { return links[id]; }
  void scored(Id id, const Speedup& speedup) override { scores[id] = speedup.value; }

  // What the tuner does after the search.
  Confirmed confirmed(Id winner) {
    live = {0, winner};
    std::vector<Round> rounds(20);
    for (Round& round : rounds) round = {{{*measure(0)}}, {{*measure(winner)}}, {{}}};
    return confirm(0, {winner, {std::nullopt}}, {1}, rounds);
  }

  std::vector<double> costs;
  std::map<Id, std::vector<Id>> links;
  std::set<Id> wrong;
  std::set<Id> crashing;
  int lifetime = 2;
  double noise = 0.02;
  std::size_t room = 100;
  int budget = 100000;

  std::set<Id> live;
  std::size_t most_live = 0;
  std::map<Id, int> measured;
  std::map<Id, double> scores;
  int steps = 0;

 private:
  std::mt19937 random_;
};

TEST(Search, FindsTheFastestThroughDriftAndNoise) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    ScriptedLab lab({10, 11, 9, 30, 7, 10, 8.2, 12}, seed);
    ASSERT_EQ(search(lab, 0, {1, 2, 3, 4, 5, 6, 7}), 4U) << seed;
    EXPECT_NEAR(lab.scores[4], 10.0 / 7, 0.15);
    EXPECT_THAT(lab.live, testing::ElementsAre(4));
  }
}

TEST(Search, AddsUpGainsFromSeveralSettings) {
  ScriptedLab lab({10, 9, 10.5, 8, 9.5, 7});
  lab.links = {{0, {1, 2}}, {1, {0, 3, 4}}, {3, {1, 5}}};
  EXPECT_EQ(search(lab, 0, {}), 5U);
}

TEST(Search, ImprovesAFamilyThatStartsBehind) {
  ScriptedLab lab({10, 11.5, 6, 40, 1});
  lab.links = {{1, {2}}, {3, {4}}};
  EXPECT_EQ(search(lab, 0, {1, 3}), 2U);
  EXPECT_EQ(lab.measured[4], 0) << "a family four times slower is not worth improving";
}

TEST(Search, DropsLosersEarly) {
  ScriptedLab lab({10, 50, 13, 8});
  EXPECT_EQ(search(lab, 0, {1, 2, 3}), 3U);
  EXPECT_EQ(lab.measured[1], 1);
  EXPECT_LE(lab.measured[2], 4);
  EXPECT_GE(lab.measured[3], 7);
}

TEST(Search, ALoneChallengerFarAheadNeedsFewRoundsAndIsNotImproved) {
  ScriptedLab lab({10, 5, 1});
  lab.links = {{1, {2}}};
  EXPECT_EQ(race(lab, 0, {1}), 1U);
  EXPECT_EQ(lab.measured[1], 4);
  EXPECT_EQ(lab.measured[2], 0);
}

TEST(Search, NeverTimesAWrongAnswerAndNeverPicksACrash) {
  ScriptedLab lab({10, 1, 2, 9});
  lab.wrong = {1};
  lab.crashing = {2};
  lab.links = {{0, {3}}};
  EXPECT_EQ(search(lab, 0, {1, 2}), 3U);
  EXPECT_EQ(lab.measured[1], 0);
}

TEST(Search, GoesOnWithTheNextBestWhenTheLeaderCrashes) {
  ScriptedLab lab({10, 5, 7, 5.1, 6});
  lab.crashing = {1};
  lab.lifetime = 8;
  lab.links = {{1, {3}}, {2, {4}}};
  EXPECT_THAT(search(lab, 0, {1, 2}), testing::AnyOf(3U, 4U));
}

TEST(Search, KeepsToItsTimeAndMemory) {
  ScriptedLab lab({10, 8, 7, 6, 5, 4, 3, 2, 1});
  lab.room = 2;
  lab.budget = 40;
  const Id winner = search(lab, 0, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_EQ(lab.most_live, 2U);
  EXPECT_LE(lab.steps, 41);
  EXPECT_THAT(winner, testing::AllOf(testing::Gt(0U), testing::Lt(8U))) << "the best so far";
}

TEST(Confirmation, SeldomClaimsAGainBetweenIdenticalCandidates) {
  for (const double noise : {0.01, 0.05, 0.2}) {
    int claims = 0;
    for (unsigned seed = 0; seed < 200; ++seed) {
      ScriptedLab lab(std::vector<double>(9, 10), seed);
      lab.noise = noise;
      const Confirmed result = lab.confirmed(search(lab, 0, {1, 2, 3, 4, 5, 6, 7, 8}));
      claims += result.lineup.general != 0 ? 1 : 0;
      EXPECT_EQ(result.lineup.general == 0, result.speedup.value == 1);
    }
    EXPECT_LE(claims, 10) << noise;
  }
}

TEST(Confirmation, GivesARealGainWithItsInterval) {
  ScriptedLab lab({12, 10});
  const Confirmed result = lab.confirmed(1);
  EXPECT_EQ(result.lineup.general, 1U);
  EXPECT_THAT(1.2,
              testing::AllOf(testing::Gt(result.speedup.low), testing::Lt(result.speedup.high)));
  EXPECT_LT(result.speedup.high - result.speedup.low, 0.1);
}

TEST(Confirmation, JudgesEachEngineOnItsOwn) {
  // The general winner gains nothing; of two hot engines, only the first does.
  const Round round{{{10, 10}, {20, 20}}, {{10, 10}, {20, 20}}, {{5, 5}, {19.9, 19.9}}};
  const Confirmed result = confirm(0, {1, {2, 3}}, {0.5, 0.5}, std::vector(8, round));
  EXPECT_EQ(result.lineup.general, 0U);
  EXPECT_THAT(result.lineup.hot, testing::ElementsAre(2, std::nullopt));
  EXPECT_DOUBLE_EQ(result.speedup.value, 15 / 12.5);
  EXPECT_EQ(confirm(0, {1, {2, 3}}, {0.5, 0.5}, std::vector(5, round)).speedup.value, 1)
      << "five rounds prove nothing";
}

TEST(Statistics, TheIntervalIsTheSignTests) {
  std::vector<double> values;
  for (int i = 20; i >= 1; --i) values.push_back(i);
  const Speedup twenty = summarise(values);
  EXPECT_EQ(twenty.value, 10.5);
  EXPECT_EQ(twenty.low, 6);
  EXPECT_EQ(twenty.high, 15);
  EXPECT_EQ(summarise({3, 1, 2, 6, 5, 4}).low, 1);
}

}  // namespace
}  // namespace ortwise::tuning
