#pragma once

#include <pybind11/pybind11.h>

#include "tables/output.h"

namespace batchmill::tables {

void bind(pybind11::module_& module);

// `given` is a sources.tables.outputs.Output.
Output output_from(pybind11::handle given);

}  // namespace batchmill::tables
