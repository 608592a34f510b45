# Runs at installation: copies what `executables` and `modules` link into the wheel, with licences.

# Every system has its C and C++ runtimes, and a second copy would clash with ONNX Runtime's.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${executables} MODULES ${modules}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so" "^/usr/lib/" "^/System/")

set(folder $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/ortwise/lib)
file(MAKE_DIRECTORY ${folder})
foreach(library IN LISTS libraries)
  # A wheel holds no links, so the file goes in under the name that it is asked for by.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} real)
  file(COPY_FILE ${real} ${folder}/${name})

  cmake_path(GET real FILENAME real_name)
  execute_process(COMMAND dpkg-query --search */${real_name} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  if(package AND EXISTS /usr/share/doc/${package}/copyright)
    file(COPY_FILE /usr/share/doc/${package}/copyright ${folder}/${name}.copyright)
  else()
    message(WARNING "${name} is bundled without its licence; add it before you publish the wheel")
  endif()
endforeach()
