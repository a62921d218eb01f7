# The native tests and the fuzz targets. `make test-native` and `make fuzz` build and run them.

find_package(doctest REQUIRED)
include_directories(.)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(native_tests ${test_sources})
set_target_properties(native_tests PROPERTIES EXCLUDE_FROM_ALL "${SKBUILD}")
target_link_libraries(native_tests PRIVATE batchmill_core doctest::doctest)

if(BATCHMILL_SANITIZE MATCHES fuzzer-no-link)
  add_library(fuzz_entry OBJECT fuzz/entry.cpp)
  target_link_libraries(fuzz_entry PUBLIC batchmill_core)
  foreach(name frames example compressed filters index published tar images tables json audio)
    add_executable(fuzz_${name} fuzz/${name}.cpp)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_entry)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
