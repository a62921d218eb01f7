# Defines batchmill_codecs: c-blosc2, zlib-ng, zstd and lz4, and libdeflate where it is installed.

option(BATCHMILL_SYSTEM_CODECS "Link the system's codecs instead of the blosc2 wheel's" OFF)
option(BATCHMILL_LIBDEFLATE "Decode whole chunks with libdeflate if it is found" ON)

add_library(batchmill_codecs INTERFACE)

if(BATCHMILL_SYSTEM_CODECS)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(codecs REQUIRED IMPORTED_TARGET blosc2 zlib-ng libzstd liblz4)
  target_link_libraries(batchmill_codecs INTERFACE PkgConfig::codecs)
else()
  if(NOT BATCHMILL_BLOSC2_DIR)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -c
              "import importlib.util as u; print(u.find_spec('blosc2').submodule_search_locations[0])"
      OUTPUT_VARIABLE BATCHMILL_BLOSC2_DIR
      OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  endif()
  file(GLOB archive "${BATCHMILL_BLOSC2_DIR}/lib*/libblosc2.a")
  set(codec_libraries ${archive} Threads::Threads ${CMAKE_DL_LIBS} m)

  include(CheckFunctionExists)
  block()
    set(CMAKE_REQUIRED_LIBRARIES ${codec_libraries})
    foreach(name zng_inflatePrime ZSTD_decompress LZ4_decompress_safe blosc2_bitunshuffle)
      check_function_exists(${name} has_${name})
      if(NOT has_${name})
        message(FATAL_ERROR "${BATCHMILL_BLOSC2_DIR} has no archive with ${name}. Install the "
                            "blosc2 release that pyproject.toml pins, or set BATCHMILL_SYSTEM_CODECS.")
      endif()
    endforeach()
  endblock()

  target_include_directories(batchmill_codecs SYSTEM INTERFACE "${BATCHMILL_BLOSC2_DIR}/include")
  target_link_libraries(batchmill_codecs INTERFACE ${codec_libraries})
endif()

if(BATCHMILL_LIBDEFLATE)
  find_path(libdeflate_include libdeflate.h)
  find_library(libdeflate_library deflate)
  if(libdeflate_include AND libdeflate_library)
    target_include_directories(batchmill_codecs SYSTEM INTERFACE "${libdeflate_include}")
    target_link_libraries(batchmill_codecs INTERFACE "${libdeflate_library}")
    target_compile_definitions(batchmill_codecs INTERFACE BATCHMILL_LIBDEFLATE)
  endif()
endif()
