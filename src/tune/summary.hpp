#pragma once

#include <optional>
#include <string>

#include <ortwise/tune.hpp>

// The words and figures that the terminal and the page share.
namespace ortwise::tuning {

/// "1.42x faster (1.38 to 1.45): 5.1 ms down to 3.6 ms", or that the untuned choice stays.
[[nodiscard]] std::string headline(const TuneResult& result);

/// Each gives "-" for what is unset.
[[nodiscard]] std::string ms_text(std::optional<double> ms);
[[nodiscard]] std::string error_text(std::optional<double> error);
[[nodiscard]] std::string speedup_text(const std::optional<Speedup>& speedup);

}  // namespace ortwise::tuning
