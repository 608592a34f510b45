#pragma once

#include <ortwise/report.hpp>

#include "module.hpp"

namespace ortwise::python {

/// As JSON, and as text.
[[nodiscard]] nb::tuple report_forms(const Report& report);

}  // namespace ortwise::python
