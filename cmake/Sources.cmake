# Fetches the source packages of sources.txt. pip does it, so the user's index settings apply.

set(BATCHMILL_SOURCES_DIR "${PROJECT_BINARY_DIR}/downloads"
    CACHE PATH "Where source packages are looked for, and downloaded to if they are missing")

set(source_pins "${CMAKE_CURRENT_LIST_DIR}/sources.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source_pins}")

function(download_source pin)
  set(requirements "${PROJECT_BINARY_DIR}/download.txt")
  file(WRITE "${requirements}" "${pin}\n")
  # pip asks a package's build backend for its name. Our build requirements include those backends,
  # because an environment for each package would take longer than compiling it.
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m pip download --no-deps --no-binary :all: --no-build-isolation
            --disable-pip-version-check --requirement "${requirements}"
            --dest "${BATCHMILL_SOURCES_DIR}"
    RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(failed)
    message(NOTICE "${log}")
    message(FATAL_ERROR "pip could not download ${pin}. It needs a package index and the build "
                        "requirements of pyproject.toml; docs/installing.md has a way without them.")
  endif()
endfunction()

# Unpacks the folder `inside` of a package, and sets `result` to its path.
function(fetch_source result package inside)
  file(STRINGS "${source_pins}" pin REGEX "^${package}==")
  string(REGEX MATCH "==([^ ]+) --hash=sha256:(.+)" _ "${pin}")
  set(pinned_hash ${CMAKE_MATCH_2})
  string(REPLACE "-" "_" name ${package})
  string(APPEND name "-${CMAKE_MATCH_1}")
  set(archive "${BATCHMILL_SOURCES_DIR}/${name}.tar.gz")
  set(unpacked "${PROJECT_BINARY_DIR}/sources")
  set(${result} "${unpacked}/${name}/${inside}" PARENT_SCOPE)
  if(EXISTS "${unpacked}/${name}.done")
    return()
  endif()

  if(NOT EXISTS "${archive}")
    message(STATUS "Downloading ${name}")
    download_source("${pin}")
  endif()
  file(SHA256 "${archive}" hash)
  if(NOT hash STREQUAL pinned_hash)
    message(FATAL_ERROR "${archive} has the SHA-256 ${hash}, not ${pinned_hash}. Remove it.")
  endif()
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${unpacked}" PATTERNS "${name}/${inside}")
  file(TOUCH "${unpacked}/${name}.done")
endfunction()
