#include <ortwise/doctor.hpp>

#include <nanobind/stl/filesystem.h>

#include "options.hpp"

namespace ortwise::python {

void bind_doctor(nb::module_& module) {
  module.def(
      "doctor", [](const HeldOptions& held) { return to_json(doctor(held.options)); },
      nb::call_guard<WithoutGil>());
  module.def(
      "doctor_model",
      [](const Model& model, const HeldOptions& held, const std::filesystem::path& reduce_to) {
        return to_json(doctor(model, held.options, reduce_to));
      },
      nb::call_guard<WithoutGil>());
}

}  // namespace ortwise::python
