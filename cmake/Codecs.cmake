# Defines batchmill_codecs. Each codec is the system's or a pinned copy, with the headers to match.

set(BATCHMILL_SYSTEM_CODECS AUTO
    CACHE STRING "Use the system's codecs: AUTO those that are found, ON fails without them, OFF none")
option(BATCHMILL_LIBDEFLATE "Decode whole chunks with libdeflate instead of zlib-ng" ON)

include("${CMAKE_CURRENT_LIST_DIR}/PinnedCodecs.cmake")

add_library(batchmill_codecs INTERFACE)

# Links the system's pkg-config `module` if there is one, and otherwise calls link_pinned_<name>.
function(link_codec name module)
  if(BATCHMILL_SYSTEM_CODECS AND PKG_CONFIG_FOUND)
    pkg_check_modules(system_${name} ${ARGN} IMPORTED_TARGET ${module})
  endif()
  if(TARGET PkgConfig::system_${name})
    target_link_libraries(batchmill_codecs INTERFACE PkgConfig::system_${name})
  else()
    cmake_language(CALL link_pinned_${name})
  endif()
endfunction()

block()
  if(BATCHMILL_SYSTEM_CODECS AND NOT BATCHMILL_SYSTEM_CODECS STREQUAL "AUTO")
    set(required REQUIRED)
  endif()
  find_package(PkgConfig ${required})

  link_codec(zlib_ng zlib-ng ${required})
  link_codec(zstd libzstd ${required})
  link_codec(lz4 liblz4 ${required})
  link_codec(snappy snappy)
  link_codec(brotli libbrotlidec)
  link_codec(yyjson yyjson>=0.10)
  link_codec(opus opus)
  link_pinned_audio_decoders()
  if(required)
    link_codec(blosc2 blosc2 REQUIRED)
  elseif(BATCHMILL_BLOSC2_DIR)
    link_pinned_blosc2()
  else()
    # It parses chunks that may be damaged, so a release older than any tested is not taken unasked.
    link_codec(blosc2 blosc2>=3.3)
  endif()
  if(BATCHMILL_LIBDEFLATE)
    link_codec(libdeflate libdeflate)
    target_compile_definitions(batchmill_codecs INTERFACE BATCHMILL_LIBDEFLATE)
  endif()
endblock()
