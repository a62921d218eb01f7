#pragma once

#include <pybind11/pybind11.h>

#include "sources/source.h"

namespace batchmill {

// The rows of `base`, whose one column is row numbers or byte strings, as `function(values,
// offsets)` turns them into a (values, levels of offsets) for each column of `schema`. It must be
// filled by a thread that holds the GIL.
SourcePtr callback(const SourcePtr& base, Schema schema, pybind11::function function);

}  // namespace batchmill
