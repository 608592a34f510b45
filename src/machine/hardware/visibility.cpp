#include "machine/hardware/visibility.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "machine/hardware/sysfs.hpp"
#include "support/base/text.hpp"

namespace ortwise::hardware {
namespace {

const Slot* named_by(const Slots& slots, std::string_view item) {
  if (const auto index = parse_unsigned(item)) {
    return *index < slots.size() ? &slots[*index] : nullptr;
  }
  const auto begins = [prefix = lower(item)](const Slot& slot) {
    return lower(slot.uuid).starts_with(prefix);
  };
  if (item.size() <= std::string_view("GPU-").size()) return nullptr;
  return std::ranges::count_if(slots, begins) == 1 ? &*std::ranges::find_if(slots, begins)
                                                   : nullptr;
}

}  // namespace

Slots whole_devices(const Devices& devices) {
  Slots slots;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (devices[i].usable) slots.push_back({i});
  }
  return slots;
}

Slots select(const Slots& slots, const std::string& list, Repeat repeat) {
  Slots chosen;
  for (std::size_t start = 0; start < list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    const Slot* slot = named_by(slots, trim(std::string_view(list).substr(start, end - start)));
    start = end + 1;
    if (slot == nullptr) break;
    if (std::ranges::count(chosen, *slot) == 0) {
      chosen.push_back(*slot);
    } else if (repeat != Repeat::is_harmless) {
      return repeat == Repeat::hides_all ? Slots() : chosen;
    }
  }
  return chosen;
}

void hide_others(Devices& devices, const Slots& visible, const std::string& name,
                 const std::string& value) {
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (!devices[i].usable || std::ranges::count(visible, i, &Slot::device) > 0) continue;
    block(devices[i], fmt::format("it is hidden by {}={}", name, value.empty() ? "''" : value));
    devices[i].hidden = true;
  }
}

void narrow(const Root& root, const std::string& name, Repeat repeat, Devices& devices,
            Slots& slots) {
  const auto value = root.variable(name);
  if (!value) return;
  slots = select(slots, *value, repeat);
  hide_others(devices, slots, name, *value);
}

void settle(Devices& devices, const Slots& visible) {
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (!devices[i].usable) continue;
    std::vector<DevicePart> parts;
    for (std::size_t at = 0; at < visible.size(); ++at) {
      if (visible[at].device != i) continue;
      if (!devices[i].ordinal) devices[i].ordinal = static_cast<int>(at);
      if (visible[at].part) parts.push_back(devices[i].parts[*visible[at].part]);
    }
    if (!parts.empty()) devices[i].parts = std::move(parts);
  }
}

}  // namespace ortwise::hardware
