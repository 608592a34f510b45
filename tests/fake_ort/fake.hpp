#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "support/base/json.hpp"
#include "support/base/text.hpp"
#include "support/os/files.hpp"
#include "support/os/library.hpp"
#include "support/support.hpp"

namespace ortwise::test {

/// A copy of the fake ONNX Runtime in a folder of its own. README.md describes the script.
class FakeRuntime {
 public:
  explicit FakeRuntime(std::string_view script = "{}") {
    static int copies = 0;
    const std::string name = os::library_file_name("onnxruntime");
    path_ = canonical(scratch()) / ("fake" + std::to_string(++copies)) / name;
    os::make_private_folders(folder());
    copy_file(os::executable_file().parent_path().parent_path() / "fake_ort" / name, path_);
    rescript(script);
  }

  /// The library.
  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] Path folder() const { return path_.parent_path(); }

  /// Replaces the whole script. It holds from the next append, session or run, in any process.
  void rescript(std::string_view script) const {
    Json json = Json::parse(script);
    json.emplace("real", real_runtime("cpu").string());
    os::AtomicFile file(folder() / "script.json");
    file.write(json.dump());
    file.commit(/*durable=*/false);
  }

  /// The calls of that name so far, from every process, oldest first. No name gives all.
  [[nodiscard]] std::vector<Json> calls(std::string_view name = {}) const {
    std::vector<Json> found = read("calls.jsonl");
    std::erase_if(found, [&](const Json& call) {
      return !name.empty() && call["call"].get<std::string>() != name;
    });
    return found;
  }

  /// The calls that append a provider, in whichever way.
  [[nodiscard]] std::vector<Json> appends() const {
    std::vector<Json> found = calls();
    std::erase_if(found, [](const Json& call) { return !call.contains("options"); });
    return found;
  }

  /// The runs of sessions that have only the CPU, which `calls` leaves out.
  [[nodiscard]] std::vector<Json> cpu_runs() const { return read("cpu_runs.jsonl"); }

 private:
  [[nodiscard]] std::vector<Json> read(const char* file) const {
    std::vector<Json> entries;
    std::string text = os::try_read_file(folder() / file).value_or("");
    // Another thread may be halfway through a line.
    text.erase(text.rfind('\n') + 1);
    for (const std::string& line : split(text, '\n')) {
      entries.push_back(Json::parse(line));
    }
    return entries;
  }

  Path path_;
};

}  // namespace ortwise::test
