#include "decide/tune/layer_survey.hpp"
#include "engine/jobs.hpp"
#include "machine/host/drivers.hpp"
#include "machine/host/plugins.hpp"
#include "machine/host/vetting.hpp"
#include "support/worker/client.hpp"

int main() {
  ortwise::worker::Jobs jobs = ortwise::engine::engine_jobs();
  jobs.merge(ortwise::tuning::survey_jobs());
  jobs[ortwise::host::list_plugin_job] = ortwise::host::list_plugin;
  jobs[ortwise::host::ask_driver_job] = ortwise::host::answer_for_driver;
  jobs[ortwise::host::load_runtime_job] = ortwise::host::load_runtime_here;
  return ortwise::worker::serve(std::move(jobs));
}
