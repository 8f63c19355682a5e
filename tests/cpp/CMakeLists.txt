# doctest is one header, so cross-compiled tests can use the host's copy.
find_path(QUADFACE_DOCTEST_INCLUDE doctest/doctest.h PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH)
if(NOT QUADFACE_DOCTEST_INCLUDE)
  message(FATAL_ERROR "QUADFACE_TESTS needs doctest: install it, as with 'apt install doctest-dev'")
endif()
configure_file(${QUADFACE_DOCTEST_INCLUDE}/doctest/doctest.h include/doctest/doctest.h COPYONLY)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(core_tests ${test_sources})
target_include_directories(core_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_include_directories(core_tests PRIVATE ${PROJECT_SOURCE_DIR}/cpp/src)
target_compile_definitions(core_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(core_tests PRIVATE quadface Threads::Threads)

# Each source file is the test suite of the same name.
list(FILTER test_sources EXCLUDE REGEX "/main\\.cpp$")
foreach(source ${test_sources})
  get_filename_component(suite ${source} NAME_WE)
  add_test(NAME ${suite} COMMAND core_tests --test-suite=${suite})
  set_tests_properties(${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

add_executable(core_bench ${PROJECT_SOURCE_DIR}/bench/core.cpp)
target_link_libraries(core_bench PRIVATE quadface)

# CMAKE_CXX_FLAGS must instrument the library too, with -fsanitize=fuzzer-no-link.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzz_load_model fuzz/load_model.cpp)
  target_include_directories(fuzz_load_model PRIVATE ${PROJECT_SOURCE_DIR}/cpp/src)
  target_link_libraries(fuzz_load_model PRIVATE quadface -fsanitize=fuzzer)
endif()
