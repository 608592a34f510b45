include(GoogleTest)

# Optimising test code costs more time than it saves.
add_compile_options(-O0)

ortwise_sources(sources support)
add_library(ortwise_test_support OBJECT ${sources})
target_include_directories(ortwise_test_support PUBLIC .)
target_compile_definitions(ortwise_test_support PUBLIC ORTWISE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(ortwise_test_support PUBLIC ortwise_internal GTest::gmock rapidcheck)

add_subdirectory(fake_ort)

# tests/LAYER/*.cpp make test_LAYER, which links that layer and those above it.
set(layers_so_far "")
foreach(layer IN LISTS ortwise_layers)
  if(TARGET ortwise_${layer})
    list(APPEND layers_so_far ortwise_${layer})
  endif()
  ortwise_sources(sources ${layer})
  if(sources)
    add_executable(test_${layer} ${sources})
    target_link_libraries(test_${layer} PRIVATE ortwise_test_support ortwise_os ${layers_so_far})
    add_dependencies(test_${layer} fake_ort)
    if(ortwise_host IN_LIST layers_so_far)
      add_dependencies(test_${layer} ortwise-worker)
    endif()
    gtest_discover_tests(test_${layer} DISCOVERY_MODE PRE_TEST)
  endif()
endforeach()
