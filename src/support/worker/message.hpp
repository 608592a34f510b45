#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <ortwise/value.hpp>

#include "support/base/json.hpp"

namespace ortwise::worker {

/// A request or a reply. Tensors travel as raw bytes after the fields.
struct Message {
  Json fields = Json::object();
  std::vector<Value> values;
};

/// What a worker can be asked to do, by name. A job fails by throwing Error.
using Jobs = std::map<std::string, std::function<Message(const Message&)>>;

/// Both move all the bytes or throw.
using Sink = std::function<void(std::span<const std::byte>)>;
using Source = std::function<void(std::span<std::byte>)>;

void write_message(const Message& message, const Sink& sink);
/// Throws std::exception on anything that `write_message` did not write.
[[nodiscard]] Message read_message(const Source& source);

}  // namespace ortwise::worker
