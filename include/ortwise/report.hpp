#pragma once

#include <cstddef>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ortwise/policy.hpp>
#include <ortwise/runtime.hpp>

namespace ortwise {

/// Who chose the providers. `explicit_list` is "explicit" in text and JSON.
enum class Source { explicit_list, fallback, plan, policy };

enum class Outcome {
  used,
  slower,
  unavailable,
  failed,
  crashed,
  timed_out,
  no_nodes,
  wrong_answer
};

struct Attempt {
  std::string provider;
  Outcome outcome = Outcome::used;
  std::string reason;
  std::string remedy;
};

struct Verification {
  /// `reference` is the CPU, which the others are held against.
  enum class Status { reference, verified, unverified };
  enum class Basis { generated, real };

  Status status = Status::unverified;
  /// What inputs the answers were compared on. Unset if none were.
  std::optional<Basis> basis;
  /// The worst error against the CPU that was seen.
  std::optional<double> error;
  /// Why it is unverified, or why the check is weak.
  std::string note;
  /// The real calls that were compared before they returned, by this session and earlier ones. For
  /// the CPU, they were compared with the model as written.
  std::size_t calls = 0;
  /// The kinds of call that those stand for: classes of size, and values that steer a branch.
  std::size_t kinds = 0;
  /// This session's calls that were compared after they had returned.
  std::size_t sampled = 0;
  /// This session's calls that a guard sent to the CPU.
  std::size_t guarded = 0;
};

struct Placement {
  /// By provider token.
  std::map<std::string, std::size_t> nodes;
  /// The pieces that the accelerator's share is cut into.
  std::size_t partitions = 0;
  /// What an accelerator left to the CPU, by operator.
  std::map<std::string, std::size_t> cpu_operators;
};

/// What runs where, what else was tried, and why it lost. Providers are named by token.
struct Report {
  std::string provider;
  Source source = Source::policy;
  /// What the provider was given, by ONNX Runtime's keys.
  std::map<std::string, std::string> options;
  RuntimeInfo runtime;
  int threads = 0;
  Verification verification;
  Placement placement;
  std::vector<Attempt> attempts;
  std::vector<Skipped> skipped;
  /// Anything else worth knowing, including what has happened while serving.
  std::vector<std::string> notes;
  /// Whether a stored, already optimised model was loaded.
  bool warm_start = false;
  double open_ms = 0;
  /// How the model was changed to run.
  Recipe recipe;
};

std::string_view to_string(Source source);
std::string_view to_string(Outcome outcome);
std::string_view to_string(Verification::Status status);
std::string_view to_string(Verification::Basis basis);

std::ostream& operator<<(std::ostream& stream, const Report& report);
std::string to_json(const Report& report);

}  // namespace ortwise
