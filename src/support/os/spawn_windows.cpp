#include "support/os/spawn_windows.hpp"

#include <ortwise/error.hpp>

#include "support/os/process.hpp"
#include "support/os/system.hpp"

namespace ortwise::os {
namespace {

// A copy, so that the original stays out of reach of the application's other children.
Handle inheritable(HANDLE original) {
  const Handle nothing = open_shared("NUL", GENERIC_READ | GENERIC_WRITE);
  HANDLE self = ::GetCurrentProcess();
  HANDLE copy = nullptr;
  const bool given = original != nullptr && original != INVALID_HANDLE_VALUE;
  ::DuplicateHandle(self, given ? original : nothing.get(), self, &copy, 0, TRUE,
                    DUPLICATE_SAME_ACCESS);
  return Handle(copy);
}

// CreateProcess would look in the working directory first.
Path find_program(const std::string& name) {
  Path file = name;
  if (!file.has_extension()) file += ".exe";
  if (file.has_parent_path()) return file;
  for (const Path& folder : path_list("PATH")) {
    // The Store's Python is an alias, which cannot be opened.
    const bool there = ::GetFileAttributesW((folder / file).c_str()) != INVALID_FILE_ATTRIBUTES;
    if (there && folder.is_absolute()) return folder / file;
  }
  cannot_start(name, ERROR_FILE_NOT_FOUND);
}

}  // namespace

void cannot_start(const Path& program, DWORD error) {
  throw Error(ErrorCode::io, "cannot start " + program.string(), error_text(error),
              "check that it is installed and may be executed");
}

std::string quote_argument(std::string_view word) {
  std::string quoted = "\"";
  std::size_t backslashes = 0;
  for (const char c : word) {
    // Backslashes are special only before a quotation mark.
    if (c == '"') quoted.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    quoted += c;
  }
  return quoted.append(backslashes, '\\') + '"';
}

Handle spawn(const Launch& launch) {
  const Path program = Path(launch.program).make_preferred();
  std::string line = quote_argument(program.string());
  for (const std::string& word : launch.arguments) line += ' ' + quote_argument(word);

  const Handle input = inheritable(launch.input);
  const Handle output = inheritable(launch.output);
  const Handle channel = launch.channel != nullptr ? inheritable(launch.channel) : Handle();
  std::vector<HANDLE> inherited{input.get(), output.get()};
  if (channel) {
    inherited.push_back(channel.get());
    line += ' ' + (channel_flag + std::to_string(::HandleToLong(channel.get())));
  }

  SIZE_T size = 0;
  ::InitializeProcThreadAttributeList(nullptr, 2, 0, &size);
  std::vector<std::byte> storage(size);
  auto* attributes = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(storage.data());
  if (::InitializeProcThreadAttributeList(attributes, 2, 0, &size) == 0) cannot_start(program);
  const std::unique_ptr<_PROC_THREAD_ATTRIBUTE_LIST, decltype(&::DeleteProcThreadAttributeList)>
      owned(attributes, ::DeleteProcThreadAttributeList);
  const auto set = [&](DWORD_PTR attribute, std::span<HANDLE> handles) {
    if (::UpdateProcThreadAttribute(attributes, 0, attribute, handles.data(), handles.size_bytes(),
                                    nullptr, nullptr) == 0) {
      cannot_start(program);
    }
  };
  set(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited);
  // Joining the job as it is created leaves no moment in which our death would orphan it.
  constexpr DWORD_PTR job_list = ProcThreadAttributeValue(13, FALSE, TRUE, FALSE);
  HANDLE job = launch.job;
  if (job != nullptr) set(job_list, {&job, 1});

  STARTUPINFOEXW startup{{.cb = sizeof startup,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = input.get(),
                          .hStdOutput = output.get(),
                          .hStdError = output.get()},
                         attributes};
  const DWORD flags = EXTENDED_STARTUPINFO_PRESENT | (job != nullptr ? CREATE_NO_WINDOW : 0);
  PROCESS_INFORMATION started{};
  if (::CreateProcessW(program.c_str(), widen(line).data(), nullptr, nullptr, TRUE, flags, nullptr,
                       nullptr, &startup.StartupInfo, &started) == 0) {
    cannot_start(program);
  }
  ::CloseHandle(started.hThread);
  return Handle(started.hProcess);
}

bool run_program(const std::vector<std::string>& command) {
  const Handle process = spawn({.program = find_program(command.at(0)),
                                .arguments = {command.begin() + 1, command.end()},
                                .input = ::GetStdHandle(STD_INPUT_HANDLE),
                                .output = ::GetStdHandle(STD_ERROR_HANDLE)});
  DWORD status = 1;
  ::WaitForSingleObject(process.get(), INFINITE);
  ::GetExitCodeProcess(process.get(), &status);
  return status == 0;
}

}  // namespace ortwise::os
