#include "engine/renewal.hpp"

#include <exception>

namespace ortwise::engine {

Outputs Renewal::run(const Call& call) {
  if (calls_overlap_) {
    if (auto outputs = run_beside_others(call)) return std::move(*outputs);
  }
  std::unique_lock lock(mutex_);
  ++waiting_to_be_alone_;
  call_ended_.wait(lock, [this] { return running_.empty(); });
  --waiting_to_be_alone_;
  if (failures_ != failures_mended_) {
    renew_();
    failures_mended_ = failures_;
  }
  return call();
}

std::optional<Outputs> Renewal::run_beside_others(const Call& call) {
  std::unique_lock lock(mutex_);
  const std::uint64_t failures_before = failures_mended_;
  if (failures_ != failures_before || waiting_to_be_alone_ > 0) return std::nullopt;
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
  const std::uint64_t failures = failures_ - failures_before;
  if (error && failures <= 1) std::rethrow_exception(error);
  return failures == 0 ? outputs : std::nullopt;
}

}  // namespace ortwise::engine
