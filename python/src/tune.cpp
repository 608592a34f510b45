#include <ortwise/tune.hpp>

#include <ortwise/json.hpp>

#include "decide/tune/summary.hpp"
#include "options.hpp"

namespace ortwise::python {
namespace {

// Gives the result as JSON, as a headline and as a page. `progress` must not raise.
nb::tuple tune_model(const Model& model, const HeldOptions& held, const std::string& how_json,
                     nb::handle progress) {
  TuneOptions how = tune_options_from_json(how_json);
  Options options = held.options;
  // A stop ends the search and keeps its best, so the trials that confirm it must go on.
  how.stop = std::exchange(options.stop, {});
  how.progress = [progress](double share, std::string_view text) {
    const nb::gil_scoped_acquire gil;
    if (gil) progress(share, to_text(text));
  };
  const TuneResult result = [&] {
    const WithoutGil released;
    return tune(model, options, how);
  }();
  return nb::make_tuple(to_json(result), to_text(tuning::headline(result)),
                        to_text(to_html(result)));
}

}  // namespace

void bind_tune(nb::module_& module) { module.def("tune", tune_model); }

}  // namespace ortwise::python
