#pragma once

#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "columns/scalar.h"

namespace batchmill {

// Converts the values in `from` and writes them `stride` values apart. Floats round as in NumPy,
// and anything but zero is true. Gives the number of values before the first that an integer type
// cannot hold exactly, so all of them on success. Complex values go only to complex types.
size_t cast(Scalar from_type, Bytes from, Scalar to_type, uint8_t* to, size_t stride = 1);

// Says that value number `index` of `from` does not fit `to_type`.
std::string describe_misfit(Scalar from_type, Bytes from, size_t index, Scalar to_type);

}  // namespace batchmill
