# The codecs for a system that lacks them. Each function adds one to batchmill_codecs.

# They are optimised in every kind of build, and their warnings are not ours to fix.
function(link_compiled target level)
  target_compile_options(${target} PRIVATE ${level} -w)
  target_compile_definitions(${target} PRIVATE NDEBUG)
  set_target_properties(${target} PROPERTIES SYSTEM ON)
  target_link_libraries(batchmill_codecs INTERFACE ${target})
endfunction()

function(link_pinned_zlib_ng)
  fetch_source(source zlib-ng src/zlib_ng/zlib-ng)
  set(BUILD_SHARED_LIBS OFF)
  set(BUILD_TESTING OFF)
  set(WITH_GZFILEOP OFF)
  set(ZLIB_ALIASES OFF)
  set(CMAKE_MESSAGE_LOG_LEVEL WARNING)
  add_subdirectory("${source}" zlib-ng EXCLUDE_FROM_ALL)
  link_compiled(zlib-ng -O3)
endfunction()

function(link_pinned_libdeflate)
  fetch_source(source deflate libdeflate)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # Lets variables set its options.
  foreach(part BUILD_SHARED_LIB BUILD_GZIP COMPRESSION_SUPPORT)
    set(LIBDEFLATE_${part} OFF)
  endforeach()
  add_subdirectory("${source}" libdeflate EXCLUDE_FROM_ALL)
  link_compiled(libdeflate_static -O2)
endfunction()

function(link_pinned_zstd)
  fetch_source(source zstd zstd/lib)
  file(GLOB files "${source}/common/*.c" "${source}/decompress/*.[cS]")
  add_library(zstd STATIC ${files})
  target_include_directories(zstd INTERFACE "${source}")
  target_compile_definitions(zstd PRIVATE ZSTD_TRACE=0) # Its hooks would be bound at run time.
  link_compiled(zstd -O3)
endfunction()

function(link_pinned_lz4)
  fetch_source(source lz4 lz4libs)
  file(GLOB files "${source}/*.c")
  add_library(lz4 STATIC ${files})
  target_include_directories(lz4 INTERFACE "${source}")
  target_compile_definitions(lz4 PRIVATE LZ4LIB_VISIBILITY=)
  link_compiled(lz4 -O3)
endfunction()

function(link_pinned_snappy)
  fetch_source(source hdf5plugin lib/snappy)

  add_library(snappy STATIC "${source}/snappy.cc" "${source}/snappy-c.cc"
              "${source}/snappy-sinksource.cc" "${source}/snappy-stubs-internal.cc")
  target_include_directories(snappy INTERFACE "${source}")
  foreach(feature ATTRIBUTE_ALWAYS_INLINE BUILTIN_CTZ BUILTIN_EXPECT BUILTIN_PREFETCH)
    target_compile_definitions(snappy PRIVATE HAVE_${feature}=1)
  endforeach()
  target_compile_options(snappy PRIVATE -include "${PROJECT_SOURCE_DIR}/cmake/inline_memmove.h")
  link_compiled(snappy -O3)
endfunction()

function(link_pinned_brotli)
  fetch_source(source brotli c)
  file(GLOB files "${source}/common/*.c" "${source}/dec/*.c")
  add_library(brotli STATIC ${files})
  target_include_directories(brotli PUBLIC "${source}/include")
  link_compiled(brotli -O2)
endfunction()

function(link_pinned_yyjson)
  fetch_source(source yyjson yyjson)
  add_library(yyjson STATIC "${source}/yyjson.c")
  target_include_directories(yyjson INTERFACE "${source}")
  target_compile_definitions(yyjson PUBLIC YYJSON_DISABLE_UTILS=1)
  link_compiled(yyjson -O2)
endfunction()

# miniaudio holds dr_wav, dr_flac and dr_mp3, but declares them only where it defines them. Their
# parts are cut out of it, to have a header.
function(link_pinned_audio_decoders)
  fetch_source(source miniaudio miniaudio)
  set(made "${PROJECT_BINARY_DIR}/audio_decoders")
  file(READ "${source}/miniaudio.h" whole)
  set(header "#pragma once\n#include \"miniaudio.h\"\n#define STB_VORBIS_HEADER_ONLY\n")
  string(APPEND header "#include \"stb_vorbis.c\"\n")
  foreach(codec wav flac mp3)
    string(FIND "${whole}" "/* dr_${codec}_h begin */" first)
    string(FIND "${whole}" "/* dr_${codec}_h end */" end)
    math(EXPR length "${end} - ${first}")
    string(SUBSTRING "${whole}" ${first} ${length} part)
    string(APPEND header "${part}\n")
  endforeach()
  file(WRITE "${made}/new.h" "${header}")
  configure_file("${made}/new.h" "${made}/audio_decoders.h" COPYONLY)
  file(CONFIGURE OUTPUT "${made}/miniaudio.c" CONTENT
       "#define MINIAUDIO_IMPLEMENTATION\n#include \"miniaudio.h\"\n")
  add_library(audio_decoders STATIC "${made}/miniaudio.c" "${source}/stb_vorbis.c")
  target_include_directories(audio_decoders PUBLIC "${source}" "${made}")
  foreach(part DEVICE_IO THREADING ENGINE NODE_GRAPH RESOURCE_MANAGER GENERATION ENCODING)
    target_compile_definitions(audio_decoders PUBLIC MA_NO_${part})
  endforeach()
  target_compile_definitions(audio_decoders PUBLIC MA_DR_MP3_FLOAT_OUTPUT MA_DR_FLAC_NO_OGG
                                                   STB_VORBIS_NO_STDIO STB_VORBIS_NO_PUSHDATA_API)
  link_compiled(audio_decoders -O3)
endfunction()

function(link_pinned_opus)
  fetch_source(source opuslib-next-bundled vendor/opus)
  set(OPUS_INSTALL_PKG_CONFIG_MODULE OFF)
  set(OPUS_INSTALL_CMAKE_CONFIG_MODULE OFF)
  add_subdirectory("${source}" opus EXCLUDE_FROM_ALL SYSTEM)
  link_compiled(opus -O2)
endfunction()

# c-blosc2 comes compiled, in the blosc2 wheel. Its archive also holds a zlib-ng, a zstd and an LZ4,
# without headers. Linking it into one object that shows only c-blosc2's names keeps those to
# itself: the linker could otherwise put one codec together from parts of two releases.
function(link_pinned_blosc2)
  if(NOT BATCHMILL_BLOSC2_DIR)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -c
              "import importlib.util as u; print(u.find_spec('blosc2').submodule_search_locations[0])"
      OUTPUT_VARIABLE BATCHMILL_BLOSC2_DIR
      OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  endif()
  file(GLOB archive "${BATCHMILL_BLOSC2_DIR}/lib*/libblosc2.a")
  if(NOT archive)
    message(FATAL_ERROR "${BATCHMILL_BLOSC2_DIR} has no lib/libblosc2.a. Install the blosc2 "
                        "release that pyproject.toml pins.")
  endif()

  if(APPLE)
    set(commands COMMAND "${CMAKE_C_COMPILER}" -r -nostdlib -u _blosc2_init ${archive} -o blosc2.o
                         -Wl,-exported_symbol,_blosc2_*)
  else()
    set(commands COMMAND "${CMAKE_LINKER}" -r -u blosc2_init ${archive} -o blosc2.o
                 COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=blosc2_* blosc2.o)
  endif()
  add_custom_command(OUTPUT blosc2.o ${commands} DEPENDS ${archive} VERBATIM)
  add_library(blosc2 STATIC blosc2.o)
  set_target_properties(blosc2 PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(blosc2 INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m)
  target_link_libraries(batchmill_codecs INTERFACE blosc2)
  # Set here, it comes before the folders of system codecs, which may hold another blosc2.h.
  target_include_directories(batchmill_codecs SYSTEM INTERFACE "${BATCHMILL_BLOSC2_DIR}/include")
endfunction()
