#include "formats/npz.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include <fmt/core.h>
#include <zip.h>

#include <ortwise/error.hpp>

#include "base/text.hpp"
#include "formats/npy.hpp"
#include "formats/npy_header.hpp"
#include "os/system.hpp"

namespace ortwise::formats {
namespace {

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Member = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

constexpr std::string_view suffix = ".npy";
constexpr std::size_t chunk_size = std::size_t{1} << 20U;

Source memory_source(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

// Null on failure, with the reason in `problem`.
Archive open_archive(const Source& source, int flags, std::string& problem) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  // The archive has taken our reference over.
  if (archive) zip_source_keep(source.get());
  problem = lower(zip_error_strerror(&error));
  zip_error_fini(&error);
  return archive;
}

// `room` is the memory that the archive may still unpack to.
Tensor read_member(zip_t* archive, const zip_stat_t& entry, std::uint64_t& room) {
  const Member member(zip_fopen_index(archive, entry.index, 0), zip_fclose);
  if (!member) throw Unreadable("it cannot be unpacked: " + lower(zip_strerror(archive)));

  std::string buffer;
  const auto take = [&](std::size_t count) -> std::string_view {
    count = std::min<std::uint64_t>(count, entry.size);
    if (count > room) {
      throw Unreadable(fmt::format("it unpacks to {} bytes, more than memory holds", entry.size),
                       "use smaller arrays");
    }
    room -= count;
    // The archive's own sizes may lie too, so the buffer grows only as bytes arrive.
    buffer.clear();
    for (zip_int64_t got = 1; got > 0 && buffer.size() < count;) {
      const std::size_t start = buffer.size();
      buffer.resize(std::min(count, start + chunk_size));
      got = zip_fread(member.get(), &buffer[start], buffer.size() - start);
      if (got < 0) throw Unreadable("it is damaged: " + lower(zip_file_strerror(member.get())));
      buffer.resize(start + static_cast<std::size_t>(got));
    }
    return buffer;
  };
  Tensor tensor = decode_npy(take);
  // libzip compares the checksum when a read meets the end.
  if (!take(1).empty()) throw Unreadable("it is longer than its header says");
  return tensor;
}

void check_names(const os::Path& file, const NamedTensors& tensors) {
  std::set<std::string_view> seen;
  for (const auto& [name, tensor] : tensors) {
    const bool repeated = !seen.insert(name).second;
    if (!repeated && name.find('\0') == std::string::npos && name.size() < 65000) continue;
    throw Error(ErrorCode::io, "cannot write " + file.string(),
                fmt::format("the name '{}' {}", printable(name.substr(0, 200)),
                            repeated ? "is given twice" : "is too long or holds a zero byte"),
                "rename that array");
  }
}

// `array` must outlive the archive, which reads it on closing.
bool add_member(zip_t* archive, const std::string& name, const EncodedNpy& array) {
  const auto fragment = [](const auto& bytes) {
    return zip_buffer_fragment_t{
        static_cast<zip_uint8_t*>(const_cast<void*>(static_cast<const void*>(bytes.data()))),
        bytes.size()};
  };
  const std::array parts{fragment(array.header), fragment(array.elements.bytes())};
  zip_source_t* source = zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0);
  if (source == nullptr) return false;
  // libzip does not count control characters as UTF-8, so plain ASCII goes unmarked.
  const bool ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
  const zip_int64_t added = zip_file_add(archive, (name + std::string(suffix)).c_str(), source,
                                         ascii ? ZIP_FL_ENC_GUESS : ZIP_FL_ENC_UTF_8);
  if (added < 0) {
    zip_source_free(source);
    return false;
  }
  // Like numpy.savez: not compressed, and dated 1980-01-01 so that equal arrays give equal files.
  constexpr zip_uint16_t first_day = (1U << 5U) | 1U;
  const auto index = static_cast<zip_uint64_t>(added);
  return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, first_day, 0) == 0;
}

}  // namespace

NamedTensors decode_npz(std::string_view bytes) {
  std::string problem;
  const Archive archive = open_archive(memory_source(bytes), ZIP_RDONLY, problem);
  if (!archive) throw Unreadable("its zip archive is cut short or damaged: " + problem);

  NamedTensors tensors;
  // An array is in memory twice while it is decoded.
  std::uint64_t room = os::physical_memory_bytes() / 2;
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(archive.get(), 0));
  for (zip_uint64_t index = 0; index < count; ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive.get(), index, ZIP_FL_ENC_RAW, &entry) != 0) {
      throw Unreadable("its zip archive is damaged: " + lower(zip_strerror(archive.get())));
    }
    std::string name = entry.name;
    if (name.ends_with('/')) continue;
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
    try {
      tensors.emplace_back(name, read_member(archive.get(), entry, room));
    } catch (const Unreadable& error) {
      throw Unreadable(fmt::format("in '{}', {}", printable(name), error.what()), error.remedy);
    }
  }
  return tensors;
}

void write_npz(const os::Path& file, const NamedTensors& tensors) {
  check_names(file, tensors);
  os::AtomicFile out(file);
  if (tensors.empty()) {
    // libzip writes nothing for an empty archive, which is an end record alone.
    out.write(std::string("PK\5\6").append(18, '\0'));
    out.commit();
    return;
  }
  const auto fail = [&](const std::string& cause, const char* remedy = "free some memory") {
    throw Error(ErrorCode::io, "cannot write " + file.string(), cause, remedy);
  };

  std::vector<EncodedNpy> arrays;
  arrays.reserve(tensors.size());
  const Source memory = memory_source({});
  std::string problem;
  Archive archive = open_archive(memory, ZIP_TRUNCATE, problem);
  if (!archive) fail(problem);
  for (const auto& [name, tensor] : tensors) {
    if (add_member(archive.get(), name, arrays.emplace_back(encode_npy(tensor)))) continue;
    fail(fmt::format("'{}' cannot be added: {}", printable(name),
                     lower(zip_strerror(archive.get()))),
         "give that array a name in UTF-8");
  }
  if (zip_close(archive.get()) != 0) fail(lower(zip_strerror(archive.get())));
  std::ignore = archive.release();

  std::vector<std::byte> chunk(chunk_size);
  zip_int64_t got = zip_source_open(memory.get());
  while (got >= 0 && (got = zip_source_read(memory.get(), chunk.data(), chunk.size())) > 0) {
    out.write(std::span(chunk).first(static_cast<std::size_t>(got)));
  }
  if (got < 0) fail(lower(zip_error_strerror(zip_source_error(memory.get()))));
  out.commit();
}

}  // namespace ortwise::formats
