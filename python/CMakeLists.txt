# The extension module. A development build also lays out an importable package in build/python.

file(GLOB checkout_python ${PROJECT_SOURCE_DIR}/.deps/venv/bin/python)
if(checkout_python AND NOT DEFINED Python_EXECUTABLE)
  set(Python_EXECUTABLE ${checkout_python})
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# Asked of the interpreter, since CMake 3.25 does not know where NumPy 2 keeps its headers.
execute_process(COMMAND ${Python_EXECUTABLE} -c
  "import nanobind, numpy; print(nanobind.cmake_dir(), numpy.get_include(), sep=';', end='')"
  OUTPUT_VARIABLE folders RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "The Python module needs nanobind and numpy. Install them with:\n"
    " ${Python_EXECUTABLE} -m pip install nanobind numpy\n"
    "or configure with -DORTWISE_BUILD_PYTHON=OFF")
endif()
list(POP_FRONT folders nanobind_ROOT numpy_include)
find_package(nanobind CONFIG REQUIRED)

ortwise_sources(sources src)
nanobind_add_module(ortwise_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ortwise ${sources})
target_include_directories(ortwise_python SYSTEM PRIVATE ${numpy_include} ${Python_INCLUDE_DIRS})
target_link_libraries(ortwise_python PRIVATE ortwise ortwise_internal)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # Exported, the library's symbols could bind to another copy's, and calls to them are slower.
  target_link_options(ortwise_python PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
endif()
add_dependencies(ortwise_python ortwise-worker)

set(package ${CMAKE_CURRENT_BINARY_DIR}/ortwise)
set_target_properties(ortwise_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  include(Wheel.cmake)
  return()
endif()

# Links, so that an edit to a Python file needs no build.
file(GLOB_RECURSE stale ${package}/*.py ${package}/*.pyi)
file(REMOVE ${stale} ${package}/py.typed)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ortwise
  ortwise/*.py ortwise/*.pyi ortwise/py.typed)
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ortwise/${file} ${package}/${file} SYMBOLIC)
endforeach()
foreach(program ortwise ortwise-worker)
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${program} ${package}/${program} SYMBOLIC)
endforeach()
