// MinGW's std::filesystem::path gives UTF-8, but reads narrow text as Latin-1, so that a name does
// not survive the round trip. The linker sends that conversion here: see src/CMakeLists.txt.

#include <codecvt>
#include <locale>
#include <typeinfo>

#include "support/base/text.hpp"

// With the Universal C Runtime the conversion has another name, and has not been tried.
#if defined(__GLIBCXX__) && !defined(_UCRT)

using Converter = std::codecvt<wchar_t, char, std::mbstate_t>;
using Conversion = Converter::result(const Converter*, std::mbstate_t&, const char*, const char*,
                                     const char*&, wchar_t*, wchar_t*, wchar_t*&);

Conversion standard_conversion __asm__("__real_" ORTWISE_NARROW_TO_WIDE);
Conversion path_conversion __asm__("__wrap_" ORTWISE_NARROW_TO_WIDE);

Converter::result path_conversion(const Converter* converter, std::mbstate_t& state,
                                  const char* from, const char* from_end, const char*& from_next,
                                  wchar_t* to, wchar_t* to_end, wchar_t*& to_next) {
  // The application's streams and locales keep theirs.
  if (!ortwise::contains(typeid(*converter).name(), "filesystem")) {
    return standard_conversion(converter, state, from, from_end, from_next, to, to_end, to_next);
  }
  return std::codecvt_utf8_utf16<wchar_t>().in(state, from, from_end, from_next, to, to_end,
                                               to_next);
}

#endif
