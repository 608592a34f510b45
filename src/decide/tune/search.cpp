#include "decide/tune/search.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "decide/tune/statistics.hpp"
#include "support/base/statistics.hpp"

namespace ortwise::tuning {
namespace {

constexpr std::size_t largest_heat = 4;
constexpr std::size_t usual_rounds = 7;
// For one that is ahead, but not yet clearly.
constexpr std::size_t most_rounds = 15;
// Settings seldom gain more than this, so a family further behind cannot win.
constexpr double within_reach = 1.35;
constexpr std::size_t families_improved = 3;

struct Standing {
  Id id;
  /// The leader's cost over its own, round by round.
  std::vector<double> gains;
  bool running = true;
};

// The fewer the rounds, the further behind it must be.
bool is_beaten(const Standing& standing, double front) {
  const std::size_t rounds = standing.gains.size();
  const double behind = front / std::ranges::max(standing.gains);
  if (rounds == 1) return behind > 1.8;
  if (rounds < 4) return behind > 1.15;
  const double usually_behind = front / median(standing.gains);
  return usually_behind > (rounds < usual_rounds ? 1.06 : 1.03);
}

bool is_decided(const Standing& standing) {
  return standing.gains.size() >= most_rounds ||
         (standing.gains.size() >= usual_rounds &&
          (median(standing.gains) < 1.02 || clears_noise(standing.gains)));
}

// With no rival but the leader, more rounds could not change the outcome. A slow model has few.
bool is_walkover(const std::vector<Standing>& heat) {
  return heat.size() == 1 && heat[0].gains.size() >= 4 && std::ranges::min(heat[0].gains) > 1.08;
}

// Less than the final confirmation asks, so that small gains can add up.
bool is_ahead(const Standing& standing) {
  return standing.gains.size() >= 3 && median(standing.gains) > 1.02 &&
         quantile(standing.gains, 0.3) > 1;
}

class Search {
 public:
  Search(Lab& lab, Id start) : lab_(lab), scores_{{start, 1}} {}

  Id run(Id start, const std::vector<Id>& families) {
    Id champion = race(start, families);
    std::vector<Id> ranking;
    ranking.reserve(scores_.size());
    for (const auto& entry : scores_) ranking.push_back(entry.first);
    std::ranges::stable_sort(ranking, std::greater(), [&](Id id) { return scores_[id]; });
    std::ranges::stable_partition(ranking, [&](Id id) { return id == champion; });
    ranking.resize(std::min(ranking.size(), families_improved));
    for (const Id family : ranking) {
      if (scores_[family] * within_reach < scores_[champion] || !lab_.has_time()) continue;
      if (family == champion) {
        champion = improve(family);
      } else if (const Id challenger = improve(family); challenger != family) {
        champion = race(champion, {challenger});
      } else {
        lab_.release(family);
      }
    }
    return champion;
  }

  // In heats that fit in memory, each against the leader so far. Only the winner stays entered.
  Id race(Id leader, const std::vector<Id>& challengers) {
    for (auto next = challengers.begin(); next != challengers.end() && lab_.has_time();) {
      if (!revive(leader)) break;
      std::vector<Standing> heat;
      for (; next != challengers.end() && heat.size() < largest_heat && lab_.has_time(); ++next) {
        if (!heat.empty() && !lab_.has_room()) break;
        tried_.insert(*next);
        if (*next != leader && lab_.enter(*next)) heat.push_back({*next});
      }
      leader = run_heat(leader, heat);
      revive(leader);
    }
    return leader;
  }

 private:
  Id improve(Id current) {
    while (lab_.has_time()) {
      std::vector<Id> fresh = lab_.neighbours(current);
      std::erase_if(fresh, [&](Id id) { return id == current || tried_.contains(id); });
      const Id next = race(current, fresh);
      if (next == current) break;
      current = next;
    }
    return current;
  }

  // Enters the leader, or if it has dropped out, the best so far in its place.
  bool revive(Id& leader) {
    while (lab_.has_time()) {
      if (lab_.enter(leader)) return true;
      if (!lab_.has_time() || scores_.size() == 1) break;
      scores_.erase(leader);
      leader = std::ranges::max_element(scores_, {}, [](const auto& entry) {
                 return entry.second;
               })->first;
    }
    return false;
  }

  Id run_heat(Id leader, std::vector<Standing>& heat) {
    const auto undecided = [](const Standing& standing) {
      return standing.running && !is_decided(standing);
    };
    for (std::size_t round = 0; std::ranges::any_of(heat, undecided) && lab_.has_time(); ++round) {
      if (!run_round(leader, heat, round)) break;
      drop_losers(heat);
      if (is_walkover(heat)) break;
    }
    Id winner = leader;
    const double base = scores_[leader];
    for (const Standing& standing : heat) {
      if (standing.gains.empty()) continue;
      const Speedup gain = summarise(standing.gains);
      scores_[standing.id] = base * gain.value;
      lab_.scored(standing.id, {base * gain.value, base * gain.low, base * gain.high});
      if (standing.running && is_ahead(standing) && scores_[standing.id] > scores_[winner]) {
        winner = standing.id;
      }
    }
    for (const Standing& standing : heat) {
      if (standing.id != winner) lab_.release(standing.id);
    }
    if (winner != leader) lab_.release(leader);
    return winner;
  }

  // The order turns, so that nobody always follows the same neighbour. False if the leader failed.
  bool run_round(Id leader, std::vector<Standing>& heat, std::size_t round) {
    std::vector<Id> order{leader};
    for (const Standing& standing : heat) {
      if (standing.running) order.push_back(standing.id);
    }
    std::ranges::rotate(order, order.begin() + static_cast<std::ptrdiff_t>(round % order.size()));
    std::map<Id, std::optional<double>> costs;
    for (const Id id : order) costs[id] = lab_.measure(id);
    if (!costs[leader]) return false;
    for (Standing& standing : heat) {
      standing.running = standing.running && costs[standing.id].has_value();
      if (standing.running) standing.gains.push_back(*costs[leader] / *costs[standing.id]);
    }
    return true;
  }

  void drop_losers(std::vector<Standing>& heat) {
    // Another's lead counts only as far as it is sure, or one lucky round would sink the rest.
    double front = 1;
    for (const Standing& standing : heat) {
      if (standing.running && standing.gains.size() > 1) {
        front = std::max(front, quantile(standing.gains, 0.2));
      }
    }
    for (Standing& standing : heat) {
      if (!standing.running || !is_beaten(standing, front)) continue;
      standing.running = false;
      lab_.release(standing.id);
    }
  }

  Lab& lab_;
  /// Speed against the start, by chaining paired ratios.
  std::map<Id, double> scores_;
  std::set<Id> tried_;
};

}  // namespace

Id race(Lab& lab, Id start, const std::vector<Id>& challengers) {
  return Search(lab, start).race(start, challengers);
}

Id search(Lab& lab, Id start, const std::vector<Id>& families) {
  return Search(lab, start).run(start, families);
}

}  // namespace ortwise::tuning
