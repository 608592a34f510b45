# What everything that sees src/ compiles and links with.
add_library(ortwise_internal INTERFACE)
target_include_directories(ortwise_internal INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(ortwise_internal SYSTEM INTERFACE
  ${ORTWISE_ORT_INCLUDE_DIR} ${ORTWISE_PROTOZERO_INCLUDE_DIR})
target_compile_definitions(ortwise_internal INTERFACE
  ORTWISE_VERSION="${PROJECT_VERSION}" $<$<BOOL:${ORTWISE_XXHASH_DISPATCH}>:ORTWISE_XXHASH_DISPATCH>)
target_link_libraries(ortwise_internal INTERFACE ortwise_warnings
  fmt::fmt nlohmann_json::nlohmann_json ortwise::xxhash ortwise::zip Threads::Threads ${CMAKE_DL_LIBS})

# Designated initialisers leave fields at their defaults on purpose.
add_library(ortwise_warnings INTERFACE)
target_compile_options(ortwise_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-missing-field-initializers
  $<$<BOOL:${ORTWISE_WARNINGS_AS_ERRORS}>:-Werror>
  # GCC 12 reports false overlaps in std::string's operator+ (GCC bug 105329).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

# `target` must be compiled as the library's layers are.
function(ortwise_precompile target)
  if(NOT ORTWISE_PRECOMPILE)
    return()
  elseif(target STREQUAL ortwise_base)
    target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <filesystem> <functional>
      <map> <mutex> <ranges> <set> <thread> <variant> <fmt/core.h> <nlohmann/json.hpp>)
  else()
    target_precompile_headers(${target} REUSE_FROM ortwise_base)
  endif()
endfunction()

# NAME_posix.cpp and NAME_windows.cpp are built only on those platforms.
function(ortwise_sources result folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(WIN32)
    list(FILTER files EXCLUDE REGEX "_posix(_test)?\\.cpp$")
  else()
    list(FILTER files EXCLUDE REGEX "_windows(_test)?\\.cpp$")
  endif()
  set(${result} ${files} PARENT_SCOPE)
endfunction()

file(STRINGS ${PROJECT_SOURCE_DIR}/src/layers.txt ortwise_layers REGEX "^[a-z]")
list(TRANSFORM ortwise_layers REPLACE " .*" "")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/layers.txt)
