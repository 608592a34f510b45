# They see the public headers alone, as an application would.
foreach(name quickstart similarity)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ortwise::ortwise ortwise_warnings)
  add_dependencies(${name} ortwise-worker)
endforeach()
