#include "base/error.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/tables.h"

namespace batchmill {
namespace {

void raise(const char* name, const std::exception& error) {
  py::set_error(py::module_::import("batchmill.errors").attr(name), to_text(error.what()));
}

void translate(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const CorruptData& error) {
    raise("CorruptDataError", error);
  } catch (const Replaced& error) {
    raise("CorruptDataError", error);
  } catch (const SchemaMismatch& error) {
    raise("SchemaError", error);
  } catch (const Unsupported& error) {
    raise("UnsupportedError", error);
  } catch (const Error& error) {
    raise("Error", error);
  } catch (const OutOfMemory& error) {
    py::set_error(PyExc_MemoryError, to_text(error.what()));
  } catch (const IoError& error) {
    py::set_error(PyExc_OSError, py::make_tuple(error.code(), error.what(), to_text(error.path())));
  } catch (const std::invalid_argument& error) {
    py::set_error(PyExc_ValueError, to_text(error.what()));
  }
}

}  // namespace
}  // namespace batchmill

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  using namespace batchmill;
  py::register_local_exception_translator(translate);
  bind_storage(module);
  bind_fetches(module);
  bind_columns(module);
  bind_order(module);
  bind_sources(module);
  bind_arrays(module);
  bind_records(module);
  example::bind(module);
  bind_custom(module);
  bind_containers(module);
  tables::bind(module);
  bind_json(module);
  images::bind(module);
  bind_audio(module);
  bind_command(module);
  bind_engine(module);
}
