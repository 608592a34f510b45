#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include <ortwise/options.hpp>
#include <ortwise/value.hpp>

namespace ortwise {

/// Inputs to write in place, and outputs that are reused once the caller has let go of them.
/// For one thread at a time; each thread binds its own.
class Binding {
 public:
  Binding(Binding&&) noexcept;
  Binding& operator=(Binding&&) noexcept;
  /// Hands the buffers back to the session, for the next `bind` of these shapes.
  ~Binding();

  /// Starts as zeros. Write into it, or assign another tensor to it, such as an earlier output.
  [[nodiscard]] Tensor& input(std::size_t index);
  [[nodiscard]] Tensor& input(std::string_view name);

  Outputs run(const RunOptions& options = {});

 private:
  friend class Session;
  struct Impl;
  explicit Binding(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace ortwise
