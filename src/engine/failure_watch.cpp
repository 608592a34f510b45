#include "engine/failure_watch.hpp"

#include <exception>
#include <optional>

namespace ortwise::engine {

Outputs FailureWatch::run(const std::function<Outputs()>& call, bool alone) {
  std::unique_lock lock(mutex_);
  if (alone || waiting_to_be_alone_ > 0) {
    ++waiting_to_be_alone_;
    call_ended_.wait(lock, [this] { return running_.empty(); });
    --waiting_to_be_alone_;
    if (any()) throw Spoilt();
    return call();
  }
  if (any()) throw Spoilt();
  const std::uint64_t ticket = next_ticket_++;
  running_.insert(ticket);
  lock.unlock();

  std::optional<Outputs> outputs;
  std::exception_ptr error;
  try {
    outputs = call();
  } catch (...) {
    error = std::current_exception();
  }

  lock.lock();
  running_.erase(ticket);
  call_ended_.notify_all();
  const std::uint64_t first_later = next_ticket_;
  call_ended_.wait(lock, [&] { return running_.empty() || *running_.begin() >= first_later; });
  // Of two calls that failed together, one may be valid and have failed because of the other.
  if (error && failures_ <= 1) std::rethrow_exception(error);
  if (!outputs || any()) throw Spoilt();
  return std::move(*outputs);
}

}  // namespace ortwise::engine
