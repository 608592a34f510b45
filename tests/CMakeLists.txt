include(GoogleTest)

# Optimising test code costs more time than it saves.
add_compile_options(-O0)

ortwise_sources(sources support)
add_library(ortwise_test_support OBJECT ${sources})
target_include_directories(ortwise_test_support PUBLIC .)
target_compile_definitions(ortwise_test_support PUBLIC ORTWISE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(ortwise_test_support PUBLIC ortwise_internal GTest::gmock rapidcheck)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/fake_ort/CMakeLists.txt)
  add_subdirectory(fake_ort)
endif()

# tests/LAYER/*.cpp make test_LAYER, which links that layer and those that it names here.
function(ortwise_test layer)
  ortwise_sources(sources ${layer})
  if(NOT sources)
    return()
  endif()
  add_executable(test_${layer} ${sources})
  target_link_libraries(test_${layer} PRIVATE ortwise_test_support ortwise_base ortwise_os)
  foreach(used ${ARGN})
    if(TARGET ortwise_${used})
      target_link_libraries(test_${layer} PRIVATE ortwise_${used})
    endif()
  endforeach()
  gtest_discover_tests(test_${layer} DISCOVERY_MODE PRE_TEST)
endfunction()

ortwise_test(base)
ortwise_test(formats formats)
ortwise_test(store store)
ortwise_test(model store model formats)
ortwise_test(hardware hardware)
ortwise_test(providers store runtime providers)
