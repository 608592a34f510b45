#include "module.hpp"

#include <chrono>
#include <thread>

#include "value.hpp"

namespace ortwise::python {

nb::str to_text(std::string_view bytes) {
  const auto size = static_cast<Py_ssize_t>(bytes.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it.
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), size, "backslashreplace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // At exit, Python ends a daemon thread by unwinding it, which would abort the process here.
    // Parking it is what Python itself does from 3.14 on.
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

}  // namespace ortwise::python

NB_MODULE(_native, module) {
  using namespace ortwise::python;
  // Sessions that a daemon thread or a cycle still holds at exit are no fault.
  nb::set_leak_warnings(false);
  import_numpy();
  module.attr("__version__") = ORTWISE_VERSION;
  bind_error();
  bind_log(module);
  bind_memory(module);
  bind_model(module);
  bind_options(module);
  bind_host(module);
  bind_session(module);
  bind_tune(module);
  bind_doctor(module);
  bind_vocoder(module);
}
