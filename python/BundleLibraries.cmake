# Runs at installation: copies what `executables` and `modules` link into the wheel, with licences.
# With `patchelf`, the copies get names of their own. The loader keeps one library for each name, so
# Python's ssl module would otherwise be handed our OpenSSL, or we its.

# Every system has its C and C++ runtimes, and a second copy would clash with ONNX Runtime's.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${executables} MODULES ${modules}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so" "^/usr/lib/" "^/System/")

set(package_folder $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/ortwise)
set(folder ${package_folder}/lib)
file(MAKE_DIRECTORY ${folder})
set(binaries ${executables} ${modules})
list(TRANSFORM binaries REPLACE "^.*/" ${package_folder}/)
set(renames "")

foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  if(patchelf)
    list(APPEND renames --replace-needed ${name} ortwise-${name})
    set(name ortwise-${name})
  endif()
  # A wheel holds no links.
  file(REAL_PATH ${library} real)
  file(COPY_FILE ${real} ${folder}/${name})
  if(patchelf)
    execute_process(COMMAND ${patchelf} --set-soname ${name} ${folder}/${name}
      COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND binaries ${folder}/${name})
  endif()

  cmake_path(GET real FILENAME real_name)
  execute_process(COMMAND dpkg-query --search */${real_name} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  if(package AND EXISTS /usr/share/doc/${package}/copyright)
    file(COPY_FILE /usr/share/doc/${package}/copyright ${folder}/${name}.copyright)
  else()
    message(WARNING "${name} is bundled without its licence; add it before you publish the wheel")
  endif()
endforeach()

if(renames)
  foreach(binary IN LISTS binaries)
    execute_process(COMMAND ${patchelf} ${renames} ${binary} COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endif()
