# Gives _core DLPack's header: the system's, or the copy in its maintainers' apache-tvm-ffi package.

function(has_dlpack_bool result folder)
  file(STRINGS "${folder}/dlpack/dlpack.h" lines REGEX "kDLBool") # DLPack 0.8 added it.
  if(NOT lines)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

if(BATCHMILL_SYSTEM_CODECS)
  find_path(dlpack_include dlpack/dlpack.h VALIDATOR has_dlpack_bool NO_CACHE)
endif()
if(dlpack_include)
  # As a library, its folder comes after those of pinned codecs, and cannot hide their headers.
  add_library(dlpack INTERFACE IMPORTED)
  target_include_directories(dlpack INTERFACE "${dlpack_include}")
  target_link_libraries(_core PRIVATE dlpack)
else()
  fetch_source(dlpack_include apache-tvm-ffi 3rdparty/dlpack/include)
  target_include_directories(_core SYSTEM PRIVATE "${dlpack_include}")
endif()
