# The stand-in for libonnxruntime: a front that any process can afford to preload, and the core,
# which the front loads from its own folder once a program calls ONNX Runtime.

add_library(ortwise_stand_in MODULE front.cpp)
target_link_libraries(ortwise_stand_in PRIVATE ortwise_warnings ${CMAKE_DL_LIBS})
target_include_directories(ortwise_stand_in PRIVATE ..)
# Its dlsym must end in a jump, in every kind of build.
target_compile_options(ortwise_stand_in PRIVATE -O2 -fno-exceptions -fno-sanitize=all)
target_link_options(ortwise_stand_in PRIVATE -fno-sanitize=all LINKER:--as-needed)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/front\\.cpp$")
add_library(ortwise_stand_in_core MODULE ${sources})
target_include_directories(ortwise_stand_in_core PRIVATE ..)
target_link_libraries(ortwise_stand_in_core PRIVATE ortwise ortwise_internal)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ortwise_stand_in_core PRIVATE LINKER:--version-script=${exports})
set_target_properties(ortwise_stand_in_core PROPERTIES
  OUTPUT_NAME ortwise_onnxruntime_core LINK_DEPENDS ${exports})
add_dependencies(ortwise_stand_in_core ortwise-worker)
add_dependencies(ortwise_stand_in ortwise_stand_in_core)

set_target_properties(ortwise_stand_in PROPERTIES OUTPUT_NAME ortwise_onnxruntime)
set_target_properties(ortwise_stand_in ortwise_stand_in_core PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ortwise)
# As in an installation, the worker lies beside them.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ortwise)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ortwise-worker
  ${PROJECT_BINARY_DIR}/lib/ortwise/ortwise-worker SYMBOLIC)
# Programs hold their functions until the very end.
set_property(TARGET ortwise_stand_in ortwise_stand_in_core APPEND PROPERTY
  LINK_OPTIONS LINKER:-z,nodelete)
