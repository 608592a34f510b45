#include "machine/diagnose/loader.hpp"

#include <algorithm>
#include <deque>

#include <ortwise/error.hpp>

#include "machine/diagnose/image.hpp"
#include "machine/runtime/binary.hpp"
#include "support/base/text.hpp"
#include "support/os/library.hpp"
#include "support/os/system.hpp"

namespace ortwise::diagnose {
namespace {

using Folders = std::vector<os::Path>;

struct Contents {
  std::optional<runtime::Target> target;
  Image image;
  std::string damage;
};

// Unset if it cannot be opened, which the loader takes as absent.
std::optional<Contents> read(const os::Path& file) {
  if (!os::stamp(file)) return std::nullopt;
  try {
    const os::MappedFile mapped(file);
    const std::string_view bytes = mapped.text();
    Contents contents{runtime::target_of(bytes)};
    if (!contents.target) {
      contents.damage = "it is not a shared library";
    } else if (runtime::is_cut_short(bytes)) {
      contents.damage = "it is truncated";
    } else if (auto image = bytes.starts_with("MZ") ? read_pe(bytes) : read_elf(bytes)) {
      contents.image = std::move(*image);
    }
    return contents;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void append(Folders& list, const Folders& more) {
  list.insert(list.end(), more.begin(), more.end());
}

// An empty entry is the working directory.
Folders folders_in(const std::string& list, const os::Path& origin) {
  Folders folders;
  for (std::size_t start = 0; !list.empty() && start <= list.size();) {
    const std::size_t end = std::min(list.find(':', start), list.size());
    std::string entry = list.substr(start, end - start);
    for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
      if (entry.starts_with(token)) entry.replace(0, token.size(), origin.string());
    }
    folders.emplace_back(entry.empty() ? "." : entry);
    start = end + 1;
  }
  return folders;
}

// A RUNPATH switches a library's RPATH off.
Folders rpath_of(const Image& image, const os::Path& file) {
  return image.runpath ? Folders() : folders_in(image.rpath.value_or(""), file.parent_path());
}

// Windows names them in any case.
std::string key_of(const std::string& name) {
  return lower(name).ends_with(".dll") ? lower(name) : name;
}

void add_names(std::map<std::string, os::Path>& names, const os::Path& file) {
  const auto contents = read(file);
  if (!contents || !contents->damage.empty()) return;
  // A library that was opened by its path answers only to its soname.
  const std::string& soname = contents->image.soname;
  names.emplace(key_of(soname.empty() ? file.filename().string() : soname), file);
}

class Walk {
 public:
  Walk(const os::Path& root, const Loader& loader) : root_(root), loader_(loader) {}

  std::vector<Dependency> run(const std::vector<std::string>& later) && {
    found_.push_back({.name = root_.filename().string()});
    auto contents = read(root_);
    if (!contents) return std::move(found_);
    target_ = contents->target;
    known_[key_of(found_[0].name)] = 0;
    contents->image.needed.insert(contents->image.needed.end(), later.begin(), later.end());
    take(0, root_, std::move(*contents), loader_.inherited, /*descend=*/true);
    for (; !queue_.empty(); queue_.pop_front()) {
      for (const std::string& name : queue_.front().image.needed) need(name, queue_.front());
    }
    return std::move(found_);
  }

 private:
  struct Needer {
    os::Path file;
    Image image;
    /// Its own, then those of the libraries that led to it.
    Folders rpath;
  };

  [[nodiscard]] bool is_windows() const { return target_ && target_->system == "Windows"; }

  void take(std::size_t index, const os::Path& file, Contents contents, const Folders& inherited,
            bool descend) {
    Dependency& dependency = found_[index];
    dependency.file = file;
    dependency.damage = contents.damage;
    dependency.versions = contents.image.defined_versions;
    if (!contents.image.soname.empty()) known_.emplace(contents.image.soname, index);
    if (!descend) return;
    dependency.executable_stack = contents.image.executable_stack;
    Folders rpath = rpath_of(contents.image, file);
    append(rpath, inherited);
    queue_.push_back({file, std::move(contents.image), std::move(rpath)});
  }

  void need(const std::string& name, const Needer& needer) {
    const std::string key = key_of(name);
    // API sets are names that Windows maps to its own libraries.
    if (is_windows() && (key.starts_with("api-ms-") || key.starts_with("ext-ms-"))) return;
    const auto [known, is_new] = known_.emplace(key, found_.size());
    if (is_new) {
      found_.push_back({.name = name, .needed_by = needer.file});
      find(known->second, needer);
    }
    Dependency& dependency = found_[known->second];
    const auto wanted = needer.image.needed_versions.find(name);
    // Of a library with no versions at all, the loader only warns.
    if (wanted == needer.image.needed_versions.end() || dependency.versions.empty()) return;
    for (const std::string& version : wanted->second) {
      if (std::ranges::count(dependency.versions, version) > 0) continue;
      dependency.lacking.emplace(version, needer.file);
    }
  }

  [[nodiscard]] Folders search_order(const std::string& name, const Needer& needer) const {
    if (contains(name, "/")) return {name};
    Folders files;
    const auto add = [&](const Folders& folders) {
      for (const os::Path& folder : folders) files.push_back((folder / name).lexically_normal());
    };
    if (is_windows()) {
      add({root_.parent_path()});
      add(loader_.system);
      add(loader_.variable);
      return files;
    }
    if (!needer.image.runpath) add(needer.rpath);
    add(loader_.variable);
    add(folders_in(needer.image.runpath.value_or(""), needer.file.parent_path()));
    for (auto [entry, end] = loader_.cache.equal_range(name); entry != end; ++entry) {
      files.emplace_back(entry->second);
    }
    add(loader_.system);
    return files;
  }

  void find(std::size_t index, const Needer& needer) {
    Dependency& dependency = found_[index];
    const std::string key = key_of(dependency.name);
    Folders files = search_order(dependency.name, needer);
    if (const auto loaded = loader_.loaded.find(key); loaded != loader_.loaded.end()) {
      const auto first =
          std::ranges::find_if(files, [](auto& f) { return os::stamp(f).has_value(); });
      std::error_code ignored;
      if (first != files.end() && !equivalent(*first, loaded->second, ignored)) {
        dependency.shadowed = *first;
      }
      return take(index, loaded->second, read(loaded->second).value_or(Contents()), {}, false);
    }
    if (const auto early = loader_.preloaded.find(key); early != loader_.preloaded.end()) {
      dependency.preloaded =
          std::ranges::none_of(files, [](auto& f) { return os::stamp(f).has_value(); });
      files.insert(files.begin(), early->second);
    }
    for (const os::Path& file : files) {
      auto contents = read(file);
      if (!contents) continue;
      if (contents->target && contents->target != target_) {
        dependency.foreign.emplace_back(
            file, contents->target->system + " on " + contents->target->architecture);
        continue;
      }
      // What Windows' own libraries need is Windows' business.
      const bool is_system = is_windows() && std::ranges::count(loader_.system, file.parent_path());
      return take(index, file, std::move(*contents), needer.rpath, !is_system);
    }
  }

  const os::Path& root_;
  const Loader& loader_;
  std::optional<runtime::Target> target_;
  std::vector<Dependency> found_;
  std::map<std::string, std::size_t> known_;
  std::deque<Needer> queue_;
};

}  // namespace

Loader Loader::of_this_process() {
  Loader loader;
  for (const os::Path& file : os::loaded_libraries()) add_names(loader.loaded, file);
  if (os::platform() == "windows") {
    const os::Path windows = os::variable("SystemRoot").value_or("C:\\Windows");
    loader.system = {windows / "System32", windows};
    loader.variable = os::path_list("PATH");
    return loader;
  }
  const os::Path program = os::executable_file();
  if (const auto contents = read(program)) loader.inherited = rpath_of(contents->image, program);
  loader.variable =
      folders_in(os::raw_variable("LD_LIBRARY_PATH").value_or(""), program.parent_path());
  loader.cache = read_loader_cache(os::try_read_file("/etc/ld.so.cache").value_or(""));
  const std::string triplet = std::string(os::architecture()) + "-linux-gnu";
  loader.system = {"/lib/" + triplet, "/usr/lib/" + triplet, "/lib64", "/usr/lib64", "/lib",
                   "/usr/lib"};
  // musl has no cache, and looks here instead.
  if (loader.cache.empty()) loader.system.emplace_back("/usr/local/lib");
  return loader;
}

void Loader::preload(const os::Path& file) { add_names(preloaded, file); }

void Loader::open_from(const os::Path& file) {
  add_names(loaded, file);
  const Folders rpath = rpath_of(read(file).value_or(Contents()).image, file);
  inherited.insert(inherited.begin(), rpath.begin(), rpath.end());
}

std::vector<Dependency> resolve(const os::Path& root, const Loader& loader,
                                const std::vector<std::string>& later) {
  return Walk(root, loader).run(later);
}

}  // namespace ortwise::diagnose
