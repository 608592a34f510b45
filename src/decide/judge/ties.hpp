#pragma once

#include "decide/judge/compare.hpp"

namespace ortwise::decide {

struct Settled {
  /// With the reference's value wherever a near tie excuses its own.
  Answer answer;
  /// A whole output or most of one was, so that the rest says little.
  bool is_mostly_excused = false;
};

/// `nudged` are the model's answers with its near ties tipped either way, and `unnudged` is its
/// answer without. An element, or a size, that they move is excused for about as far as they move
/// it. One that they leave alone is not excused at all.
[[nodiscard]] Settled settle_ties(const Answer& reference, const Answer& answer,
                                  const Answer& unnudged, const std::vector<Answer>& nudged);

}  // namespace ortwise::decide
