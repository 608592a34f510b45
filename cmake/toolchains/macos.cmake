# macOS on Apple silicon, with zig's Clang, libc++ and system headers. scripts/cross.py installs zig.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
cmake_path(SET zig NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../.deps/macos/zig)
set(CMAKE_C_COMPILER ${zig}/cc)
set(CMAKE_CXX_COMPILER ${zig}/c++)
set(CMAKE_AR ${zig}/ar CACHE FILEPATH "")
set(CMAKE_RANLIB ${zig}/ranlib CACHE FILEPATH "")
# zlib 1.2.13 takes this Clang's TARGET_OS_MAC for Mac OS 9, and would define fdopen away.
set(CMAKE_C_FLAGS_INIT -Dfdopen=fdopen)
# Nothing is installed, so no library's name is ever rewritten.
set(CMAKE_INSTALL_NAME_TOOL true CACHE FILEPATH "")

include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)
