#include "engine/empty_sequence.hpp"

#include <fmt/core.h>

#include "engine/configuration.hpp"
#include "engine/loading.hpp"
#include "graph/one_node.hpp"
#include "support/base/fork.hpp"

namespace ortwise::engine {

// The C API refuses to make one, but an operator does.
OwnedValue empty_sequence(runtime::Runtime& runtime, const ValueInfo& declared) {
  if (declared.type != fmt::format("sequence({})", to_string(declared.dtype))) {
    throw runtime::Failure(fmt::format("ONNX Runtime's C API cannot make an empty {} for '{}'",
                                       declared.type, declared.name));
  }
  const ForkFence fence;
  const auto options = make_session_options(runtime, {.intra_op_threads = 1});
  const OwnedSession session =
      load_model(runtime, graph::empty_sequence_model(declared.dtype), options.get());
  const char* name = "y";
  OrtValue* raw = nullptr;
  runtime.check(runtime.api().Run(session.get(), nullptr, nullptr, nullptr, 0, &name, 1, &raw));
  return own(runtime, raw);
}

}  // namespace ortwise::engine
