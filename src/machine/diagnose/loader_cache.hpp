#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ortwise::diagnose {

/// Files by library name, each name's in the loader's order.
using LoaderCache = std::multimap<std::string, std::string>;

/// Reads glibc's /etc/ld.so.cache. Other bytes give nothing.
[[nodiscard]] LoaderCache read_loader_cache(std::string_view bytes);

}  // namespace ortwise::diagnose
