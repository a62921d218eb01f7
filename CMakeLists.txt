cmake_minimum_required(VERSION 3.26)
project(batchmill LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(BATCHMILL_EXTENSIONS "Build the Python extension modules" ON)

find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
include(cmake/Codecs.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS csrc/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/csrc/bindings/")
add_library(batchmill_core STATIC ${core_sources})
target_include_directories(batchmill_core PUBLIC csrc python/batchmill/include)
target_compile_options(batchmill_core PUBLIC -Wall -Wextra)
target_link_libraries(batchmill_core PUBLIC batchmill_codecs Threads::Threads)

if(BATCHMILL_EXTENSIONS)
  include(cmake/Extensions.cmake)
endif()
