#include "stand_in/run_options.hpp"

#include "stand_in/table.hpp"
#include "support/base/log.hpp"

namespace ortwise::stand_in {

void RunWishes::set_terminate(bool is_on) {
  const std::scoped_lock lock(mutex_);
  if (is_on) terminate_.request_stop();
  if (!is_on && terminate_.stop_requested()) terminate_ = {};
}

void RunWishes::add_entry(const std::string& key, const std::string& value) {
  const std::scoped_lock lock(mutex_);
  entries_[key] = value;
}

void RunWishes::rule_out(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  obstacle_ = reason;
}

std::optional<RunOptions> RunWishes::for_one_run() const {
  const std::scoped_lock lock(mutex_);
  if (obstacle_.empty()) return RunOptions{.stop = terminate_.get_token(), .entries = entries_};
  const std::string text = "a run is left to ONNX Runtime, unverified, because " + obstacle_;
  log_once(LogLevel::warning, text, text);
  return std::nullopt;
}

void watch_run_options(OrtApi& table) {
  using Wishes = RunWishes;
  follow<Wishes>(table.CreateRunOptions, table.ReleaseRunOptions);
  watch<Wishes>(table.RunOptionsSetTerminate, [](Wishes& w) { w.set_terminate(true); });
  watch<Wishes>(table.RunOptionsUnsetTerminate, [](Wishes& w) { w.set_terminate(false); });
  watch<Wishes>(table.AddRunConfigEntry,
                [](Wishes& w, const char* key, const char* value) { w.add_entry(key, value); });
  watch<Wishes>(table.RunOptionsAddActiveLoraAdapter,
                [](Wishes& w, auto...) { w.rule_out("it has a LoRA adapter"); });
  watch<Wishes>(table.RunOptionsSetRunLogSeverityLevel, [](Wishes& w, int level) {
    if (level == 0 || level == 1) w.rule_out("its log level asks for the runtime's own log");
  });
  table.RunOptionsSetSyncStream = [](OrtRunOptions* options, OrtSyncStream* stream) noexcept {
    real().RunOptionsSetSyncStream(options, stream);
    const auto wishes = Beside<Wishes>::find(options);
    if (wishes && stream != nullptr) wishes->rule_out("it has a stream of its own");
  };
}

}  // namespace ortwise::stand_in
