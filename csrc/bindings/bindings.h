#pragma once

#include <pybind11/pybind11.h>

// Each file here binds the folder of its name. Sources are held by std::shared_ptr, and only
// Python threads that hold the GIL destroy them, so they may own Python objects.
namespace batchmill {

namespace py = pybind11;

void bind_fetches(pybind11::module_& module);
void bind_storage(py::module_& module);
void bind_columns(py::module_& module);
void bind_sources(py::module_& module);
void bind_arrays(py::module_& module);
void bind_records(py::module_& module);
void bind_custom(py::module_& module);
void bind_containers(py::module_& module);
void bind_json(py::module_& module);
void bind_audio(py::module_& module);
void bind_command(py::module_& module);
void bind_order(py::module_& module);
void bind_engine(py::module_& module);

namespace images {
void bind(py::module_& module);
}

namespace example {
void bind(py::module_& module);
}

}  // namespace batchmill
