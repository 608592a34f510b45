#include <ortwise/error.hpp>

#include "module.hpp"

namespace ortwise::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    try {
      flush_log();
      const nb::object raised =
          nb::module_::import_("ortwise._error")
              .attr("error")(to_text(to_string(error.code())), to_text(error.message()),
                             to_text(error.cause()), to_text(error.remedy()));
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    } catch (nb::python_error& another) {
      another.restore();
    }
  }
}

}  // namespace

void bind_error() { nb::register_exception_translator(translate); }

}  // namespace ortwise::python
