#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>
#include <span>

#include "columns/scalar.h"
#include "memory/buffer.h"

namespace batchmill {

// A DLPack capsule of a C-ordered array that owns the buffer. A tensor made of it needs no NumPy
// array behind it, and is freed without the GIL. DLPack has no long double.
pybind11::object to_dlpack(Buffer buffer, Scalar scalar, std::span<const uint64_t> shape);

}  // namespace batchmill
