#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include <fmt/core.h>

#include <ortwise/error.hpp>

#include "support/os/api_windows.hpp"
#include "support/os/file_error.hpp"
#include "support/os/files.hpp"
#include "support/os/paths.hpp"

namespace ortwise::os {
namespace {

// Handles have 32 significant bits, so AtomicFile's descriptor holds one.
HANDLE handle_of(int descriptor) { return ::LongToHandle(descriptor); }

// Unlike MoveFileEx, this replaces a file that is open. It needs NTFS and Windows 10.
bool rename_over_readers(HANDLE file, const Path& target) {
  constexpr auto rename_info_ex = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD replace_as_posix_does = 3;
  const std::wstring name = absolute(target).make_preferred();
  std::vector<std::byte> buffer(sizeof(FILE_RENAME_INFO) + (name.size() * sizeof(wchar_t)));
  auto* request = reinterpret_cast<FILE_RENAME_INFO*>(buffer.data());
  request->FileNameLength = static_cast<DWORD>(name.size() * sizeof(wchar_t));
  std::memcpy(buffer.data(), &replace_as_posix_does, sizeof(DWORD));
  std::memcpy(&buffer[offsetof(FILE_RENAME_INFO, FileName)], name.data(), request->FileNameLength);
  return ::SetFileInformationByHandle(file, rename_info_ex, request,
                                      static_cast<DWORD>(buffer.size())) != 0;
}

// Readers and virus scanners hold a file for a moment.
void rename_patiently(const Path& file, const Path& target) {
  constexpr DWORD flags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
  for (int pause_ms = 1; ::MoveFileExW(file.c_str(), target.c_str(), flags) == 0; pause_ms *= 2) {
    const DWORD error = ::GetLastError();
    if (error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION) {
      fail_with("write", target, error);
    }
    if (pause_ms > 512) fail("write", target, EACCES, "it is read-only, or a program has it open");
    std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
  }
}

}  // namespace

MappedFile::MappedFile(const Path& file) {
  const Handle handle = open_to_read(file);
  if (::GetFileType(handle.get()) != FILE_TYPE_DISK) fail("read", file, ESPIPE);
  LARGE_INTEGER size{};
  if (::GetFileSizeEx(handle.get(), &size) == 0) fail_with("read", file);
  size_ = static_cast<std::size_t>(size.QuadPart);
  if (size_ == 0) return;
  const Handle mapping(::CreateFileMappingW(handle.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
  const void* view = mapping ? ::MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, size_) : nullptr;
  if (view == nullptr) fail_with("map", file);
  data_.reset(static_cast<const std::byte*>(view), ::UnmapViewOfFile);
}

std::optional<FileStamp> stamp(const Path& file) {
  const Handle handle = open_shared(file, FILE_READ_ATTRIBUTES);
  if (!handle) return std::nullopt;
  BY_HANDLE_FILE_INFORMATION about{};
  FILE_BASIC_INFO times{};
  ::GetFileInformationByHandle(handle.get(), &about);
  ::GetFileInformationByHandleEx(handle.get(), FileBasicInfo, &times, sizeof times);
  // FAT keeps no time of change, and its times advance by two seconds.
  const auto changed = static_cast<std::uint64_t>(
      (times.ChangeTime.QuadPart != 0 ? times.ChangeTime : times.LastWriteTime).QuadPart);
  constexpr std::uint64_t second = 10'000'000;
  const std::uint64_t tick = changed % second == 0 ? 2 * second : second / 25;
  FILETIME now{};
  ::GetSystemTimeAsFileTime(&now);
  const std::uint64_t size = joined(about.nFileSizeHigh, about.nFileSizeLow);
  return FileStamp{.size = size,
                   .text = fmt::format("{}:{}:{}:{}:{}", about.dwVolumeSerialNumber,
                                       joined(about.nFileIndexHigh, about.nFileIndexLow), size,
                                       times.LastWriteTime.QuadPart, changed),
                   .settled = joined(now.dwHighDateTime, now.dwLowDateTime) > changed + tick};
}

void read_chunks(const Path& file, const std::function<void(std::span<const std::byte>)>& use) {
  const Handle handle = open_to_read(file);
  // Starts small for the many tiny files, and grows to what still fits the CPU's cache.
  std::vector<std::byte> buffer(4096);
  while (true) {
    DWORD count = 0;
    const auto room = static_cast<DWORD>(buffer.size());
    if (::ReadFile(handle.get(), buffer.data(), room, &count, nullptr) == 0 &&
        ::GetLastError() != ERROR_BROKEN_PIPE) {
      fail_with("read", file);
    }
    if (count == 0) return;
    use({buffer.data(), count});
    if (count == room) buffer.resize(std::size_t{128} << 10U);
  }
}

std::optional<std::string> try_read_file(const Path& file) {
  // Absence is the usual case, and too common to pay for an exception.
  if (::GetFileAttributesW(file.c_str()) == INVALID_FILE_ATTRIBUTES) return std::nullopt;
  try {
    return read_file(file);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> list_folder(const Path& folder) {
  if (folder.empty()) return {};
  WIN32_FIND_DATAW entry{};
  HANDLE first = ::FindFirstFileExW((folder / "*").c_str(), FindExInfoBasic, &entry,
                                    FindExSearchNameMatch, nullptr, FIND_FIRST_EX_LARGE_FETCH);
  if (first == INVALID_HANDLE_VALUE) return {};
  const std::unique_ptr<void, decltype(&::FindClose)> listing(first, ::FindClose);
  std::vector<std::string> names;
  do {
    std::string name = narrow(entry.cFileName);
    if (name != "." && name != "..") names.push_back(std::move(name));
  } while (::FindNextFileW(listing.get(), &entry) != 0);
  return names;
}

AtomicFile::AtomicFile(Path target) : target_(std::move(target)) {
  std::error_code ignored;
  if (is_directory(target_, ignored)) fail("write", target_, EISDIR);
  if (const Handle existing = open_shared(target_, FILE_READ_ATTRIBUTES)) {
    // Names such as NUL and CON are devices in every folder.
    if (::GetFileType(existing.get()) != FILE_TYPE_DISK) fail("write", target_, ESPIPE);
    if (Path real = real_path(target_, ignored); !real.empty()) target_ = std::move(real);
  }
  temporary_ = temporary_name(target_);
  Handle handle = open_shared(temporary_, GENERIC_WRITE | DELETE, CREATE_NEW);
  if (!handle) fail_with("write", target_);
  descriptor_ = ::HandleToLong(handle.release());
}

AtomicFile::~AtomicFile() {
  if (descriptor_ != -1) ::CloseHandle(handle_of(descriptor_));
  if (!temporary_.empty()) ::DeleteFileW(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  write_at(size_, bytes);
  size_ += bytes.size();
}

void AtomicFile::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    OVERLAPPED place = at_offset(offset);
    auto count = static_cast<DWORD>(std::min(bytes.size(), std::size_t{16} << 20U));
    if (::WriteFile(handle_of(descriptor_), bytes.data(), count, &count, &place) == 0) {
      fail_with("write", target_);
    }
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void AtomicFile::commit(bool durable) {
  Handle handle(handle_of(std::exchange(descriptor_, -1)));
  if (durable && ::FlushFileBuffers(handle.get()) == 0) fail_with("write", target_);
  const bool renamed = rename_over_readers(handle.get(), target_);
  handle = Handle();
  if (!renamed) rename_patiently(temporary_, target_);
  temporary_.clear();
}

std::optional<FileLock> FileLock::acquire(const Path& file, bool wait) {
  auto handle =
      std::make_shared<Handle>(open_shared(file, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS));
  const DWORD flags = LOCKFILE_EXCLUSIVE_LOCK | (wait ? 0 : LOCKFILE_FAIL_IMMEDIATELY);
  OVERLAPPED start{};
  if (!*handle || ::LockFileEx(handle->get(), flags, 0, 1, 0, &start) == 0) return std::nullopt;
  FileLock lock;
  // Closing alone frees the lock only when the system gets round to it.
  lock.release_.reset(handle->get(), [handle](HANDLE held) { ::UnlockFile(held, 0, 0, 1, 0); });
  return lock;
}

}  // namespace ortwise::os
