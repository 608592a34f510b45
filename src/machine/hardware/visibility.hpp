#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/hardware/family.hpp"

namespace ortwise::hardware {

/// What a vendor's runtime gives a number to: a device, or one part of it.
struct Slot {
  std::size_t device = 0;
  std::optional<std::size_t> part;
  /// As a variable would spell it; empty when unknown.
  std::string uuid;

  friend bool operator==(const Slot&, const Slot&) = default;
};

using Slots = std::vector<Slot>;

/// One for each usable device. Runtimes do not count the others.
[[nodiscard]] Slots whole_devices(const Devices& devices);

enum class Repeat { ends_the_list, hides_all, is_harmless };

/// The slots that a list of numbers and UUID prefixes names, in its order. The list ends at the
/// first item that does not name exactly one.
[[nodiscard]] Slots select(const Slots& slots, const std::string& list, Repeat repeat);

/// Marks the devices that have no slot in `visible` as hidden by that variable.
void hide_others(Devices& devices, const Slots& visible, const std::string& name,
                 const std::string& value);

/// Both of those, if the variable is set.
void narrow(const Root& root, const std::string& name, Repeat repeat, Devices& devices,
            Slots& slots);

/// Gives each device the ordinal of its first slot, and drops the parts that have none.
void settle(Devices& devices, const Slots& visible);

}  // namespace ortwise::hardware
