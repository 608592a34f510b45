#pragma once

#include <memory>
#include <mutex>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include <ortwise/error.hpp>

#include "machine/runtime/runtime.hpp"
#include "support/base/fork.hpp"

// The program gets a copy of its runtime's table of functions, in which some are ours. The objects
// that it holds are all the runtime's own, so the other functions work on them as ever. What we
// know of an object is kept beside it, by its address.
namespace ortwise::stand_in {

/// The program's runtime, once the program has asked for it.
[[nodiscard]] runtime::Runtime& own_runtime();
[[nodiscard]] inline const OrtApi& real() { return own_runtime().api(); }

// Each puts its functions into the table.
void watch_session_options(OrtApi& table);
void watch_providers(OrtApi& table);
void watch_run_options(OrtApi& table);
void serve_sessions(OrtApi& table);
void serve_bindings(OrtApi& table);

/// A function that is newer than ortwise has been called with this as an argument.
void note_unknown_call(const void* argument);

/// The runtime has one environment, which ends with the last reference to it. Ours is given up when
/// no such object is left, so that the program can end it, or be the one that makes it.
class EnvironmentUse {
 public:
  EnvironmentUse();
  EnvironmentUse(const EnvironmentUse&) = delete;
  EnvironmentUse& operator=(const EnvironmentUse&) = delete;
  ~EnvironmentUse();
};

/// What is known of the runtime's objects of one kind. Thread-safe.
template <class Known>
class Beside {
 public:
  [[nodiscard]] static std::shared_ptr<Known> find(const void* object) {
    if (object == nullptr) return nullptr;
    const ForkFence fence;
    const std::scoped_lock lock(all().mutex_);
    const auto found = all().known_.find(object);
    return found == all().known_.end() ? nullptr : found->second;
  }

  /// Gives what was known before. Null forgets the object.
  static std::shared_ptr<Known> exchange(const void* object, std::shared_ptr<Known> known) {
    const ForkFence fence;
    const std::scoped_lock lock(all().mutex_);
    auto before = all().known_.extract(object);
    if (known) all().known_.emplace(object, std::move(known));
    return before ? std::move(before.mapped()) : nullptr;
  }

 private:
  // Never destroyed: programs release their objects while they exit.
  static Beside& all() {
    static auto& one = *new Beside;
    return one;
  }

  std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<Known>> known_;
};

/// For the exception that is being handled.
[[nodiscard]] OrtStatus* status_of_exception() noexcept;

/// `work` gives a status, or nothing.
template <class Work>
OrtStatus* status_of(Work work) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return nullptr;
    } else {
      return work();
    }
  } catch (...) {
    return status_of_exception();
  }
}

/// Set while the runtime works for a watched function. What it then calls is not the program's.
inline thread_local bool is_inside_runtime = false;

/// After the function has succeeded, calls `Note` with what is known of its first argument, and
/// with the others. Each use needs a lambda of its own, without captures.
template <class Known, class Note, class Object, class... Arguments>
void watch(OrtStatus* (*&function)(Object*, Arguments...) noexcept, Note /*note*/) {
  static const auto original = function;
  function = [](Object* object, Arguments... arguments) noexcept {
    const bool was_inside = std::exchange(is_inside_runtime, true);
    OrtStatus* status = original(object, arguments...);
    is_inside_runtime = was_inside;
    if (status != nullptr || was_inside) return status;
    return status_of([&] {
      if (const auto known = Beside<Known>::find(object)) Note()(*known, arguments...);
    });
  };
}

/// Starts to know the objects that `create` makes, and forgets them on `release`.
template <class Known, class Object>
void follow(OrtStatus* (*&create)(Object**) noexcept, void (*&release)(Object*)) {
  static const auto original_create = create;
  static const auto original_release = release;
  create = [](Object** made) noexcept {
    if (OrtStatus* status = original_create(made)) return status;
    return status_of([&] { Beside<Known>::exchange(*made, std::make_shared<Known>()); });
  };
  release = [](Object* object) {
    Beside<Known>::exchange(object, nullptr);
    original_release(object);
  };
}

}  // namespace ortwise::stand_in
