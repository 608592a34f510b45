#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include <onnxruntime_c_api.h>

namespace ortwise::runtime {

/// A failed call into ONNX Runtime. Callers turn it into an Error that has a remedy.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, OrtErrorCode code = ORT_FAIL)
      : std::runtime_error(message), code_(code) {}
  [[nodiscard]] OrtErrorCode code() const { return code_; }

 private:
  OrtErrorCode code_;
};

/// Owns one of ONNX Runtime's objects: `Owned<OrtValue> value(raw, api.ReleaseValue)`.
template <class T>
using Owned = std::unique_ptr<T, void(ORT_API_CALL*)(T*)>;

}  // namespace ortwise::runtime
