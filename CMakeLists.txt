cmake_minimum_required(VERSION 3.26)
project(batchmill LANGUAGES C CXX ASM)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # For codecs in a prefix such as conda's.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE None) # The codecs' own projects would make it Release, for our code too.
endif()

option(BATCHMILL_EXTENSIONS "Build the Python extension modules" ON)
option(BATCHMILL_TESTS "Build the native tests and fuzzers" OFF)

find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
include(cmake/Sources.cmake)
include(cmake/Codecs.cmake)
include(cmake/Sanitizers.cmake)

# Compiles each folder's files as one, which parses the headers once and takes half the time.
# So names in anonymous namespaces must differ within a folder. GCC also inlines less in so large a
# unit, so what runs once for each value is marked always_inline.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS csrc/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/csrc/bindings/")
add_library(batchmill_core STATIC ${core_sources})
target_include_directories(batchmill_core PUBLIC csrc python/batchmill/include)
target_compile_options(batchmill_core PUBLIC -Wall -Wextra)
# Nothing reads the flags of floating-point exceptions, and so loops that choose can be vectorised.
target_compile_options(batchmill_core PRIVATE -fno-trapping-math)
target_link_libraries(batchmill_core PUBLIC batchmill_codecs Threads::Threads)
include(cmake/Images.cmake)
compile_by_folder(batchmill_core)

if(BATCHMILL_EXTENSIONS)
  include(cmake/Extensions.cmake)
  include(cmake/DLPack.cmake)
endif()
if(BATCHMILL_TESTS)
  add_subdirectory(tests/native)
endif()
