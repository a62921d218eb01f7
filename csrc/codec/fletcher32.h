#pragma once

#include <cstddef>
#include <span>

#include "base/bytes.h"

namespace batchmill {

inline constexpr size_t kFletcher32Size = 4;

// Returns `chunk` without the HDF5 checksum at its end. Throws CorruptData if that does not match.
Bytes strip_fletcher32(Bytes chunk);

}  // namespace batchmill
