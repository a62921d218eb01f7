# Builds batchmill._core from csrc/bindings, and one module for each python/batchmill/_*.pyx.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(pybind11 CONFIG REQUIRED)

# So that the codecs cannot clash with the copies in h5py or torch.
function(keep_symbols_private module)
  if(APPLE)
    target_link_options(${module} PRIVATE "LINKER:-exported_symbol,_PyInit_${module}")
  else()
    target_link_options(${module} PRIVATE "LINKER:--exclude-libs,ALL")
  endif()
endfunction()

file(GLOB binding_sources CONFIGURE_DEPENDS csrc/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
target_link_libraries(_core PRIVATE batchmill_core)
compile_by_folder(_core)
keep_symbols_private(_core)
install(TARGETS _core DESTINATION batchmill)

option(BATCHMILL_PROBES "Also build batchmill_probes, for the tests and the benchmarks" OFF)
if(BATCHMILL_PROBES)
  pybind11_add_module(batchmill_probes NO_EXTRAS tests/probes/probes.cpp)
  target_link_libraries(batchmill_probes PRIVATE batchmill_core)
  keep_symbols_private(batchmill_probes)
  install(TARGETS batchmill_probes DESTINATION .)
endif()

file(GLOB cython_sources CONFIGURE_DEPENDS python/batchmill/_*.pyx)
foreach(source IN LISTS cython_sources)
  cmake_path(GET source STEM name)
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND Python::Interpreter -m cython -3 --module-name batchmill.${name} "${source}" -o ${name}.c
    DEPENDS "${source}"
    VERBATIM)
  python_add_library(${name} MODULE WITH_SOABI ${name}.c)
  target_include_directories(${name} PRIVATE python/batchmill)
  target_link_libraries(${name} PRIVATE Python::NumPy)
  install(TARGETS ${name} DESTINATION batchmill)
endforeach()
