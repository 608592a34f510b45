cmake_minimum_required(VERSION 3.25)
project(ortwise VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Runs any ONNX model on the fastest provider that gives the right answer")

include(CMakeDependentOption)
option(ORTWISE_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(ORTWISE_BUILD_COMMAND "Build the ortwise command" ${PROJECT_IS_TOP_LEVEL})
# A wheel has a layout of its own.
cmake_dependent_option(ORTWISE_INSTALL "Install the libraries and programs" ${PROJECT_IS_TOP_LEVEL}
  "NOT SKBUILD" OFF)
option(ORTWISE_BUILD_PYTHON "Build the Python module" OFF)
option(ORTWISE_PRECOMPILE "Precompile the heavy headers, for builds that ccache will not see again" OFF)
option(ORTWISE_WARNINGS_AS_ERRORS "Stop at any compiler warning" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(ORTWISE_CCACHE ccache)
if(ORTWISE_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base folder, all checkouts share their cache entries.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${ORTWISE_CCACHE})
endif()

include(cmake/Dependencies.cmake)
include(cmake/OnnxRuntimeHeader.cmake)
include(cmake/Targets.cmake)

add_subdirectory(src)
add_subdirectory(apps)
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  add_subdirectory(examples)
endif()
if(ORTWISE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(ORTWISE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(ORTWISE_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(bench)
  add_subdirectory(fuzz)
endif()
if(ORTWISE_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Packages.cmake)
  endif()
endif()
