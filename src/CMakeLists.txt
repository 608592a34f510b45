add_library(ortwise STATIC)
target_compile_features(ortwise PUBLIC cxx_std_20)
target_include_directories(ortwise PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(ortwise PRIVATE $<BUILD_INTERFACE:ortwise_internal>)

# Every unit pays some seconds for the standard library and JSON, so these layers compile as part of
# the one above them.
set(joined_layers formats worker schedule runtime providers diagnose host plans choice tune session
  vocoder)
# These parts spend their time waiting for files, workers and ONNX Runtime.
set(unhurried_parts store hardware policy doctor)

# One object library per part, so that a layer's tests build without the parts that use it.
foreach(layer folder IN ZIP_LISTS ortwise_layers ortwise_layer_folders)
  if(NOT layer IN_LIST joined_layers)
    set(part ortwise_${layer})
    add_library(${part} OBJECT)
    target_link_libraries(${part} PRIVATE ortwise_internal)
    if(layer IN_LIST unhurried_parts)
      ortwise_build_quickly(${part})
    endif()
    ortwise_sanitize(${layer})
    # A wheel has no use for the C ABI.
    if(NOT (SKBUILD AND layer STREQUAL "c"))
      target_sources(ortwise PRIVATE $<TARGET_OBJECTS:${part}>)
    endif()
  endif()
  ortwise_sources(sources ${folder})
  target_sources(${part} PRIVATE ${sources})
endforeach()

# Each compiles the same vector code for an instruction set of its own.
set_source_files_properties(kernels/avx2.cpp kernels/avx512.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The library as applications use it. The worker is found along their run path, to which CMake
# adds every link directory.
add_library(ortwise_with_worker INTERFACE)
add_library(ortwise::ortwise ALIAS ortwise_with_worker)
target_link_libraries(ortwise_with_worker INTERFACE ortwise)
target_link_directories(ortwise_with_worker INTERFACE $<TARGET_FILE_DIR:ortwise-worker>)
add_dependencies(ortwise_with_worker ortwise-worker)

# The C ABI only ever grows, so the soname stays at 1.
add_library(ortwise_shared SHARED $<TARGET_OBJECTS:ortwise_c>)
add_library(ortwise::c ALIAS ortwise_shared)
set_target_properties(ortwise_shared PROPERTIES OUTPUT_NAME ortwise_c EXPORT_NAME c
  SOVERSION 1 VERSION 1.${PROJECT_VERSION} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  EXCLUDE_FROM_ALL $<NOT:$<BOOL:${ORTWISE_INSTALL}>>)
target_include_directories(ortwise_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(ortwise_shared PRIVATE ortwise)
add_dependencies(ortwise_shared ortwise-worker)
if(WIN32)
  set(header ${PROJECT_SOURCE_DIR}/include/ortwise/ortwise.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX MATCHALL "ortwise_[a-z_]+\\(" names "${text}")
  string(REPLACE "(" "\n" names ${names})
  file(CONFIGURE OUTPUT exports.def CONTENT "EXPORTS\n${names}")
  target_sources(ortwise_shared PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/exports.def)
elseif(APPLE)
  # zig's linker cannot limit what is exported.
  include(CheckLinkerFlag)
  check_linker_flag(CXX LINKER:-exported_symbol,_main ORTWISE_LIMITS_EXPORTS)
  if(ORTWISE_LIMITS_EXPORTS)
    target_link_options(ortwise_shared PRIVATE "LINKER:-exported_symbol,_ortwise_*")
  endif()
else()
  # It is never unloaded, because ONNX Runtime keeps a pointer to its logging function.
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/c/exports.map)
  target_link_options(ortwise_shared PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
  set_target_properties(ortwise_shared PROPERTIES LINK_DEPENDS ${exports})
endif()
