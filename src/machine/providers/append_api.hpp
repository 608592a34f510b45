#pragma once

#include <vector>

#include "machine/providers/append.hpp"
#include "machine/runtime/runtime.hpp"

// The ways to append a provider that has its own members in ONNX Runtime's API table.
namespace ortwise::providers {

/// Options as C arrays, which point into them.
struct KeysAndValues {
  explicit KeysAndValues(const OrtOptions& options);

  std::vector<const char*> keys;
  std::vector<const char*> values;
};

/// Through a member that takes keys and values.
template <class Function>
void append_by_arrays(const Append& call, Function append) {
  const KeysAndValues given(call.options);
  check(call,
        append(call.session_options, given.keys.data(), given.values.data(), given.keys.size()));
}

/// Through an options object.
template <class Object, class Create, class Update, class Function>
void append_by_object(const Append& call, Create create, Update update, Function append,
                      void(ORT_API_CALL* release_object)(Object*)) {
  Object* object = nullptr;
  check(call, create(&object));
  const runtime::Owned<Object> owned(object, release_object);
  // Each update starts again from the defaults, so all keys go in one.
  const KeysAndValues given(call.options);
  check(call, update(object, given.keys.data(), given.values.data(), given.keys.size()));
  check(call, append(call.session_options, object));
}

}  // namespace ortwise::providers
