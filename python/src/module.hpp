#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <string_view>

// ortwise._native, which only the package around it uses. Arrays cross as they are, and most other
// data as the JSON that the library already reads and writes.
namespace ortwise::python {

namespace nb = nanobind;

void bind_doctor(nb::module_& module);
void bind_error();
void bind_host(nb::module_& module);
void bind_log(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_model(nb::module_& module);
void bind_options(nb::module_& module);
void bind_session(nb::module_& module);
void bind_tune(nb::module_& module);
void bind_vocoder(nb::module_& module);

/// Hands the waiting log messages to `logging`. Needs the GIL.
void flush_log();

/// Never fails on bytes that are not UTF-8, as paths and names in a model may be.
[[nodiscard]] nb::str to_text(std::string_view bytes);

/// Lets other Python threads run for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() noexcept : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

}  // namespace ortwise::python
