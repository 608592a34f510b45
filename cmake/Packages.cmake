# `cpack` in the build folder makes a tarball and, where dpkg is, a .deb.

set(CPACK_GENERATOR TGZ)
find_program(ORTWISE_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(WIN32)
  set(CPACK_GENERATOR ZIP)
elseif(ORTWISE_DPKG_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
endif()

string(TOLOWER ortwise-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}
  CPACK_PACKAGE_FILE_NAME)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_VENDOR "The ortwise project")
set(CPACK_PACKAGE_CONTACT "The ortwise project" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_DESCRIPTION "The ortwise command, the C and C++ libraries, and their worker.
ONNX Runtime is loaded at run time; 'ortwise runtimes install cpu' fetches it.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
# Its source archive would take in the build folders; `git archive` makes a better one.
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# The first three are for linking the C++ library, and pip is for 'ortwise runtimes install'.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libfmt-dev, libxxhash-dev, libzip-dev, python3-pip")

include(CPack)
