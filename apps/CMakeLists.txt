add_executable(ortwise-worker worker/main.cpp)
target_link_libraries(ortwise-worker PRIVATE ortwise ortwise_internal)

ortwise_sources(sources cli)
add_executable(ortwise_cli ${sources})
set_target_properties(ortwise_cli PROPERTIES OUTPUT_NAME ortwise)
target_include_directories(ortwise_cli PRIVATE .)
target_link_libraries(ortwise_cli PRIVATE ortwise ortwise_internal CLI11::CLI11)
# Nothing here is on a hot path, and this halves the time to build it.
target_compile_options(ortwise_cli PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
add_dependencies(ortwise_cli ortwise-worker)
