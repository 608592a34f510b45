#include "support/os/api_windows.hpp"
#include "support/os/file_state.hpp"

namespace ortwise::os {

struct HeldFile::Hold {
  Handle handle;
};

std::uint64_t file_size_limit() { return UINT64_MAX; }

HeldFile::HeldFile(const Path& file, Watched /*watched*/)
    : path_(file), hold_(new Hold{open_to_read(file)}) {}

std::optional<HeldFile::State> HeldFile::state() const {
  BY_HANDLE_FILE_INFORMATION about{};
  if (::GetFileInformationByHandle(hold_->handle.get(), &about) == 0) fail_with("read", path_);
  const FILETIME time = about.ftLastWriteTime;
  return State{joined(about.nFileSizeHigh, about.nFileSizeLow),
               static_cast<std::int64_t>(joined(time.dwHighDateTime, time.dwLowDateTime))};
}

void HeldFile::read_chunks(const Reader& use) const {
  std::vector<std::byte> buffer(std::size_t{128} << 10U);
  DWORD count = 0;
  for (std::uint64_t offset = 0;; offset += count) {
    OVERLAPPED place = at_offset(offset);
    const auto room = static_cast<DWORD>(buffer.size());
    if (::ReadFile(hold_->handle.get(), buffer.data(), room, &count, &place) == 0) {
      if (::GetLastError() == ERROR_HANDLE_EOF) return;
      fail_with("read", path_);
    }
    if (count == 0) return;
    use({buffer.data(), count});
  }
}

}  // namespace ortwise::os
