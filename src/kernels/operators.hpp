#pragma once

#include <string_view>

struct OrtApi;
struct OrtSessionOptions;
struct OrtStatus;

namespace ortwise::kernels {

/// The domain of our operators.
inline constexpr std::string_view domain = "ai.ortwise";

/// The vector code that runs here, "avx512-vnni" or "avx2". Empty on other CPUs, which have no
/// kernels. Packed weights are only good for the one that they were packed for.
[[nodiscard]] std::string_view instruction_set();

/// Lets a session that is built from these options use our operators. Null means success.
[[nodiscard]] OrtStatus* register_operators(const OrtApi& api, OrtSessionOptions* options);

}  // namespace ortwise::kernels
