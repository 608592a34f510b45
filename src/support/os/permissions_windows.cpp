#include "support/os/api_windows.hpp"

// These need windows.h first.
#include <aclapi.h>
#include <sddl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include "support/os/file_state.hpp"
#include "support/os/files.hpp"
#include "support/os/library.hpp"
#include "support/os/paths.hpp"

namespace ortwise::os {
namespace {

using Local = std::unique_ptr<void, decltype(&::LocalFree)>;

constexpr std::array crowds{WinWorldSid,     WinAuthenticatedUserSid, WinBuiltinUsersSid,
                            WinAnonymousSid, WinInteractiveSid,       WinBuiltinGuestsSid};

// In a folder above ours, others may add entries so long as they cannot replace any.
constexpr ACCESS_MASK replacing =
    DELETE | FILE_DELETE_CHILD | WRITE_DAC | WRITE_OWNER | GENERIC_ALL;
constexpr ACCESS_MASK writing = replacing | FILE_WRITE_DATA | FILE_APPEND_DATA | GENERIC_WRITE;

// The groups that every user is in and that have any of `rights`. Entries that deny are ignored.
std::set<WELL_KNOWN_SID_TYPE> crowds_with(ACCESS_MASK rights, const Path& path) {
  ACL* list = nullptr;
  void* descriptor = nullptr;
  if (::GetNamedSecurityInfoW(path.c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr,
                              nullptr, &list, nullptr, &descriptor) != ERROR_SUCCESS) {
    return {};
  }
  const Local owned(descriptor, ::LocalFree);
  if (list == nullptr) return {WinWorldSid};
  std::set<WELL_KNOWN_SID_TYPE> found;
  void* address = nullptr;
  for (DWORD i = 0; ::GetAce(list, i, &address) != 0; ++i) {
    auto* entry = static_cast<ACCESS_ALLOWED_ACE*>(address);
    if (entry->Header.AceType != ACCESS_ALLOWED_ACE_TYPE ||
        (entry->Header.AceFlags & INHERIT_ONLY_ACE) != 0 || (entry->Mask & rights) == 0) {
      continue;
    }
    for (const auto crowd : crowds) {
      if (::IsWellKnownSid(&entry->SidStart, crowd) != 0) found.insert(crowd);
    }
  }
  return found;
}

// Outside the profile and Program Files, every user may write to everything by default. Those who
// can already rewrite this program gain nothing from a file that it reads.
bool strangers_have(ACCESS_MASK rights, const Path& path) {
  static const auto& insiders = *new auto(crowds_with(FILE_WRITE_DATA, executable_file()));
  return !insiders.contains(WinWorldSid) &&
         !std::ranges::includes(insiders, crowds_with(rights, path));
}

std::wstring sid_text(PSID sid) {
  wchar_t* text = nullptr;
  if (sid == nullptr || ::ConvertSidToStringSidW(sid, &text) == 0) return {};
  const Local owned(text, ::LocalFree);
  return text;
}

std::wstring owner_sid(const Path& path) {
  PSID owner = nullptr;
  void* descriptor = nullptr;
  ::GetNamedSecurityInfoW(path.c_str(), SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION, &owner, nullptr,
                          nullptr, nullptr, &descriptor);
  const Local owned(descriptor, ::LocalFree);
  return sid_text(owner);
}

std::wstring user_sid() {
  HANDLE raw = nullptr;
  ::OpenProcessToken(::GetCurrentProcess(), TOKEN_QUERY, &raw);
  const Handle token(raw);
  struct {
    TOKEN_USER head;
    std::array<std::byte, SECURITY_MAX_SID_SIZE> sid;
  } user{};
  DWORD size = 0;
  ::GetTokenInformation(token.get(), TokenUser, &user, sizeof user, &size);
  return sid_text(user.head.User.Sid);
}

// Full control for this user, the system and administrators, and nothing from the parent.
bool make_private_folder(const Path& folder) {
  const std::wstring rules =
      L"D:P(A;OICI;FA;;;" + user_sid() + L")(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)";
  SECURITY_ATTRIBUTES attributes{.nLength = sizeof attributes};
  if (::ConvertStringSecurityDescriptorToSecurityDescriptorW(
          rules.c_str(), SDDL_REVISION_1, &attributes.lpSecurityDescriptor, nullptr) == 0) {
    return false;
  }
  const Local owned(attributes.lpSecurityDescriptor, ::LocalFree);
  return ::CreateDirectoryW(folder.c_str(), &attributes) != 0 ||
         ::GetLastError() == ERROR_ALREADY_EXISTS;
}

}  // namespace

std::optional<std::string> not_ours(const Path& path) {
  if (strangers_have(writing, path)) return "anyone can write to " + path.string();
  // The system, administrators and services are not accounts of a machine or a domain.
  const std::wstring owner = owner_sid(path);
  if (!owner.starts_with(L"S-1-5-21-") && !owner.starts_with(L"S-1-12-")) return std::nullopt;
  if (owner == user_sid() || owner == owner_sid(executable_file())) return std::nullopt;
  return path.string() + " belongs to another user (" + narrow(owner) + ")";
}

std::optional<std::string> open_to_others(const Path& path) {
  std::error_code error;
  Path current = real_path(path, error);
  for (ACCESS_MASK rights = writing; !error; rights = replacing) {
    const bool is_root = !current.has_relative_path();
    // A drive cannot be renamed.
    if (is_root) rights &= ~ACCESS_MASK{DELETE};
    if (strangers_have(rights, current)) {
      return "anyone can write to " + current.string();
    }
    if (is_root) break;
    current = current.parent_path();
  }
  return std::nullopt;
}

bool make_private_folders(const Path& folder) {
  if (::GetFileAttributesW(folder.c_str()) != INVALID_FILE_ATTRIBUTES) return true;
  if (folder.has_relative_path()) {
    if (folder.has_parent_path()) make_private_folders(folder.parent_path());
    if (make_private_folder(folder)) return true;
  }
  errno = ::GetLastError() == ERROR_ACCESS_DENIED ? EACCES : ENOENT;
  return false;
}

}  // namespace ortwise::os
