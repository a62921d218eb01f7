#pragma once

#include <pybind11/pybind11.h>

#include "sources/source.h"

namespace batchmill {

// A `callback` view. The base's column is row numbers or byte strings, which `function(values,
// offsets)` turns into a (values, levels of offsets) for each column of `schema`. If that raises,
// `explain(error, rows)` may raise a better error, unless it is None. Filling it needs the GIL.
SourcePtr python_callback(const SourcePtr& base, const Schema& schema,
                          const pybind11::function& function, const pybind11::object& explain);

}  // namespace batchmill
