# x86-64 Windows, with Debian's MinGW. The programs need no DLL but the system's.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# Unoptimised C++ has more sections than plain COFF holds, and GNU ld takes minutes over them.
set(CMAKE_CXX_FLAGS_INIT -Wa,-mbig-obj)
file(REAL_PATH /usr/bin/ld.lld lld)
cmake_path(GET lld PARENT_PATH lld_folder)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static -B${lld_folder} -fuse-ld=lld")
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)
