#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include <ortwise/tensor.hpp>

// One array in numpy's format, whether it is a file or a member of an archive.
namespace ortwise::formats {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Gives the next `count` bytes, or all that are left. They stay valid until the next call.
/// It allocates only for bytes that exist, so a header's claims cost nothing.
using TakeBytes = std::function<std::string_view(std::size_t count)>;

/// Throws Unreadable.
[[nodiscard]] Tensor decode_npy(const TakeBytes& take);

/// The file is `header` and then the bytes of `elements`.
struct EncodedNpy {
  std::string header;
  Tensor elements;
};

/// Shares the tensor's elements wherever numpy stores them as they are.
[[nodiscard]] EncodedNpy encode_npy(const Tensor& tensor);

}  // namespace ortwise::formats
