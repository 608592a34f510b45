# They see the public headers alone, as an application would.
foreach(name quickstart similarity)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ortwise::ortwise ortwise_warnings)
endforeach()

enable_language(C)
add_executable(embed embed.c)
set_target_properties(embed PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(embed PRIVATE ortwise::c ortwise_warnings)
