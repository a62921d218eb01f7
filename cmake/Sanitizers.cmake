# Instruments everything that is built. For development only.

set(BATCHMILL_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")

if(BATCHMILL_SANITIZE)
  add_compile_options(-fsanitize=${BATCHMILL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${BATCHMILL_SANITIZE})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  if(BATCHMILL_SANITIZE MATCHES address)
    add_compile_definitions(BATCHMILL_EXACT_BUFFERS)
  endif()
endif()
