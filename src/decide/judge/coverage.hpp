#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <ortwise/model.hpp>

#include "support/base/json.hpp"

namespace ortwise::decide {

/// Up to this size, float32 holds every integer.
inline constexpr std::int64_t widest_narrow_integer = std::int64_t{1} << 24U;

/// The kinds of call that a candidate has been right on, and those that it must not get.
///
/// A call is of a new kind if one of its inputs has a new class of size along one axis (0, 1, 2,
/// then up to each power of two), a new value that may steer a branch, or integers outside the
/// range that has been checked, or too large for an axis that they have always fitted. That catches
/// most indices that a provider does not check, as the CPU meets each larger one first.
class Coverage {
 public:
  enum class Sight {
    known,
    novel,
    /// New, and with an index past the end of the table that it looks up.
    suspect,
    // The guards.
    too_small,
    wide_integer,
    nan,
    other_branch
  };
  [[nodiscard]] static bool is_guard(Sight sight) { return sight >= Sight::too_small; }
  /// "an integer beyond 2^24"
  [[nodiscard]] static std::string_view describe(Sight guard);

  /// What to look at, besides the values that may steer a branch.
  struct Scope {
    bool sizes = true;
    bool integers = false;
    // Guards for what a provider is known to get wrong.
    bool wide_integers = false;
    bool nan = false;
  };
  /// On every call: it allocates nothing, and reads nothing on a device.
  [[nodiscard]] Sight look(const Model& model, const Inputs& inputs, const Scope& scope) const;

  /// Takes in a call that was answered rightly.
  void add(const Model& model, const Inputs& inputs);
  /// Its integers alone, as for a generated one.
  void add_integers(const Inputs& inputs);
  void merge(const Coverage& other);

  /// Sends the calls to the CPU that are smaller than that along the axis.
  void guard_sizes(const std::string& input, std::size_t axis, std::int64_t least);
  void guard_wide_integers() { narrows_ = true; }
  /// Sends the calls to the CPU in which that input has other than this value and those added.
  void keep_to(const Model& model, const Input& input);
  /// The same for each integer or boolean input whose steering value is new in this call, and that
  /// has had others. False if there is none.
  bool guard_new_branch(const Model& model, const Inputs& inputs);

  /// How many classes of size and steering values have been checked.
  [[nodiscard]] std::size_t kinds() const;
  [[nodiscard]] bool empty() const { return inputs_.empty() && !narrows_; }
  /// How many real calls have.
  [[nodiscard]] std::size_t calls() const { return calls_; }

  /// The ranges are rounded inwards, since their ends may be a caller's data.
  [[nodiscard]] Json json() const;
  /// Throws Json::exception.
  [[nodiscard]] static Coverage read(const Json& json);

  struct Range {
    std::int64_t least = INT64_MAX;
    std::int64_t most = INT64_MIN;
    /// A divisor's one bad value may lie in the middle of its range.
    bool has_zero = false;

    void include(const Range& other);
    [[nodiscard]] bool includes(const Range& other) const;
    /// Each end goes to one less than a power of two.
    [[nodiscard]] Range rounded_outwards() const;
  };
  /// Unset unless it has integers, and is in main memory.
  [[nodiscard]] static std::optional<Range> range_of(const Value& value);
  /// With the rows of the table that it looks up, of which one is as good as another.
  [[nodiscard]] Range checked_range(const Model& model, const std::string& input) const;
  void widen(const std::string& input, const Range& range) { inputs_[input].range.include(range); }

 private:
  struct Seen {
    /// By axis, a bit for each class.
    std::vector<std::uint64_t> size_classes;
    std::vector<std::int64_t> least_sizes;
    Range range;
    std::uint64_t exceeded_axes = 0;
    std::set<std::uint64_t> steering_values;
    bool keeps_to_those = false;
  };
  [[nodiscard]] Sight look(const Model& model, const Input& input, const Inputs& all,
                           const Scope& scope) const;

  std::map<std::string, Seen, std::less<>> inputs_;
  std::size_t calls_ = 0;
  bool narrows_ = false;
};

/// Stands for the value of an input of a few numbers that may steer a branch. Unset for any other.
[[nodiscard]] std::optional<std::uint64_t> steering_value(const Model& model, const Input& input);
/// Beyond this many values, an input is a counter rather than a switch.
inline constexpr std::size_t most_steering_values = 16;

/// One of its inputs if all are constant, as in a warm-up with zeros, which shows few faults.
[[nodiscard]] const Tensor* blank_input(const Inputs& inputs);
[[nodiscard]] inline bool is_blank(const Inputs& inputs) { return blank_input(inputs) != nullptr; }

}  // namespace ortwise::decide
