#include <ortwise/ortwise.h>

#include <span>

#include <ortwise/json.hpp>
#include <ortwise/log.hpp>
#include <ortwise/session.hpp>

#include "api/c/status.hpp"
#include "api/c/tensors.hpp"

struct ortwise_model {
  ortwise::Model model;
};

struct ortwise_session {
  ortwise::Session session;
};

using ortwise::c::expect_pointer;
using ortwise::c::guarded;
using ortwise::c::new_text;
using ortwise::c::read_inputs;

namespace {

ortwise::Options read_options(const char* json) {
  return json != nullptr ? ortwise::options_from_json(json) : ortwise::Options();
}

// Only Windows converts a path, and there a caller is likely to pass its code page.
std::filesystem::path read_path(const char* text, const std::string& name) try {
  return text;
} catch (const std::filesystem::filesystem_error&) {
  throw ortwise::Error(ortwise::ErrorCode::usage, "'" + name + "' is not UTF-8",
                       "paths are UTF-8, whatever the system's code page",
                       "convert it with WideCharToMultiByte and CP_UTF8");
}

ortwise_status* from_bytes(const void* bytes, size_t size, const char* data_folder,
                           ortwise::CacheWeights cache_weights, ortwise_model** model) {
  return guarded(model, "model", [&] {
    if (size > 0) expect_pointer(bytes, "bytes");
    const auto* first = static_cast<const std::byte*>(bytes);
    const auto folder = read_path(data_folder != nullptr ? data_folder : "", "data_folder");
    return new ortwise_model{
        ortwise::Model::from_bytes({first, first + size}, folder, cache_weights)};
  });
}

}  // namespace

const char* ortwise_version() { return ORTWISE_VERSION; }

ortwise_status* ortwise_model_open(const char* path, ortwise_model** model) {
  return guarded(model, "model", [&] {
    expect_pointer(path, "path");
    return new ortwise_model{ortwise::Model::open(read_path(path, "path"))};
  });
}

ortwise_status* ortwise_model_from_bytes(const void* bytes, size_t size, const char* data_folder,
                                         ortwise_model** model) {
  return from_bytes(bytes, size, data_folder, ortwise::CacheWeights::no, model);
}

ortwise_status* ortwise_model_from_cacheable_bytes(const void* bytes, size_t size,
                                                   const char* data_folder, ortwise_model** model) {
  return from_bytes(bytes, size, data_folder, ortwise::CacheWeights::yes, model);
}

ortwise_status* ortwise_model_info(const ortwise_model* model, char** json) {
  return guarded(json, "json", [&] {
    expect_pointer(model, "model");
    return new_text(to_json(model->model.info()));
  });
}

void ortwise_model_free(ortwise_model* model) { delete model; }

ortwise_status* ortwise_session_open(const ortwise_model* model, const char* options,
                                     ortwise_session** session) {
  return guarded(session, "session", [&] {
    expect_pointer(model, "model");
    return new ortwise_session{ortwise::Session::open(model->model, read_options(options))};
  });
}

ortwise_status* ortwise_session_run(const ortwise_session* session, const ortwise_tensor* inputs,
                                    size_t input_count, ortwise_outputs** outputs) {
  return guarded(outputs, "outputs", [&] {
    expect_pointer(session, "session");
    const ortwise::Session& open = session->session;
    return new ortwise_outputs(open.run(read_inputs(open.model(), inputs, input_count)));
  });
}

ortwise_status* ortwise_session_report(const ortwise_session* session, char** json) {
  return guarded(json, "json", [&] {
    expect_pointer(session, "session");
    return new_text(to_json(session->session.report()));
  });
}

void ortwise_session_free(ortwise_session* session) { delete session; }

ortwise_status* ortwise_tune(const ortwise_model* model, const char* options,
                             const char* tune_options, const ortwise_sample* samples,
                             size_t sample_count, char** json) {
  return guarded(json, "json", [&] {
    expect_pointer(model, "model");
    if (sample_count > 0) expect_pointer(samples, "samples");
    ortwise::Options given = read_options(options);
    for (const ortwise_sample& sample : std::span(samples, sample_count)) {
      given.samples.push_back(read_inputs(model->model.info(), sample.inputs, sample.input_count));
    }
    const auto how = ortwise::tune_options_from_json(tune_options != nullptr ? tune_options : "{}");
    return new_text(to_json(tune(model->model, given, how)));
  });
}

ortwise_status* ortwise_devices(const char* options, char** json) {
  return guarded(json, "json",
                 [&] { return new_text(to_json(detect_host(read_options(options).runtime))); });
}

static_assert(static_cast<int>(ortwise::LogLevel::debug) == ORTWISE_LOG_DEBUG &&
              static_cast<int>(ortwise::LogLevel::off) == ORTWISE_LOG_OFF);

ortwise_status* ortwise_set_log_callback(ortwise_log_callback callback, void* user) {
  return guarded([&] {
    if (callback == nullptr) return ortwise::set_log_sink({});
    ortwise::set_log_sink([callback, user](ortwise::LogLevel level, std::string_view message) {
      callback(user, static_cast<int32_t>(level), std::string(message).c_str());
    });
  });
}

ortwise_status* ortwise_set_log_level(int32_t level) {
  return guarded([&] {
    if (level < ORTWISE_LOG_DEBUG || level > ORTWISE_LOG_OFF) {
      throw ortwise::Error(ortwise::ErrorCode::usage, std::to_string(level) + " is not a log level",
                           "the levels go from ORTWISE_LOG_DEBUG to ORTWISE_LOG_OFF",
                           "pass one of those");
    }
    ortwise::set_log_level(static_cast<ortwise::LogLevel>(level));
  });
}
