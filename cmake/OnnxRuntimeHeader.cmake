# Sets ORTWISE_ORT_INCLUDE_DIR to a folder that holds ONNX Runtime's C header: an installed one,
# else conda-forge's, else the official release's. Only the header is used; nothing is linked.

# The header must declare every call that we make. Older runtimes still work, by version checks.
set(ortwise_header_api 24)
set(ortwise_header_release 1.24.2)
set(ORTWISE_DOWNLOAD_DIR ${PROJECT_BINARY_DIR}/_deps CACHE PATH "Where a fetched header is kept")

function(ortwise_header_is_recent result folder)
  file(STRINGS ${folder}/onnxruntime_c_api.h line REGEX "^#define ORT_API_VERSION")
  string(REGEX MATCH "[0-9]+" version "${line}")
  if(NOT version GREATER_EQUAL ortwise_header_api)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

macro(ortwise_find_header)
  find_path(ORTWISE_ORT_INCLUDE_DIR onnxruntime_c_api.h ${ARGN}
    PATH_SUFFIXES onnxruntime onnxruntime/core/session VALIDATOR ortwise_header_is_recent)
endmacro()

if(NOT EXISTS "${ORTWISE_ORT_INCLUDE_DIR}/onnxruntime_c_api.h")
  unset(ORTWISE_ORT_INCLUDE_DIR CACHE)
endif()
ortwise_find_header()

set(prefix ${ORTWISE_DOWNLOAD_DIR}/onnxruntime-${ortwise_header_release})
set(in_prefix PATHS ${prefix}/include NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
ortwise_find_header(${in_prefix})

find_program(ORTWISE_MICROMAMBA micromamba)
if(NOT ORTWISE_ORT_INCLUDE_DIR AND ORTWISE_MICROMAMBA)
  message(STATUS "Fetching ONNX Runtime's header from conda-forge")
  file(REMOVE_RECURSE ${prefix})
  execute_process(COMMAND ${ORTWISE_MICROMAMBA} create --quiet --yes --no-deps --prefix ${prefix}
    -c conda-forge "onnxruntime-cpp=${ortwise_header_release}=*cpu*")
  ortwise_find_header(${in_prefix})
endif()

if(NOT ORTWISE_ORT_INCLUDE_DIR)
  # The header is the same for every platform, so one archive serves all.
  set(archive onnxruntime-linux-x64-${ortwise_header_release})
  set(ORTWISE_ORT_RELEASE_URL
    https://github.com/microsoft/onnxruntime/releases/download/v${ortwise_header_release}/${archive}.tgz
    CACHE STRING "The release archive to take the header from, or a mirror of it")
  message(STATUS "Fetching ONNX Runtime's header from ${ORTWISE_ORT_RELEASE_URL}")
  file(REMOVE_RECURSE ${prefix})
  file(DOWNLOAD ${ORTWISE_ORT_RELEASE_URL} ${prefix}/release.tgz TLS_VERIFY ON STATUS status)
  list(POP_FRONT status code)
  if(NOT code EQUAL 0)
    message(FATAL_ERROR "Cannot fetch ONNX Runtime's header: ${status}. Unpack release "
      "${ortwise_header_release} or later and configure with:\n"
      " -DORTWISE_ORT_INCLUDE_DIR=<its include folder>")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${prefix}/release.tgz DESTINATION ${prefix} PATTERNS ${archive}/include)
  file(RENAME ${prefix}/${archive}/include ${prefix}/include)
  file(REMOVE ${prefix}/release.tgz)
  ortwise_find_header(${in_prefix} REQUIRED)
endif()

set(recent TRUE)
ortwise_header_is_recent(recent ${ORTWISE_ORT_INCLUDE_DIR})
if(NOT recent)
  message(FATAL_ERROR "The header in ${ORTWISE_ORT_INCLUDE_DIR} is older than "
    "1.${ortwise_header_api}. Unset ORTWISE_ORT_INCLUDE_DIR to have a recent one fetched.")
endif()
