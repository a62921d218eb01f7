#pragma once

#include "records/framing.h"

namespace batchmill::json {

inline constexpr uint64_t kLongestLine = uint64_t{256} << 20;
inline constexpr size_t kDeepest = 1000;

// What a value has been anywhere in a file, as bits.
enum Seen : uint16_t {  // NOLINT(*-use-enum-class)
  kNull = 1,            // Or its key is absent.
  kBool = 2,
  kNatural = 4,
  kNegative = 8,
  kAboveInt64 = 16,
  kFloat = 32,
  kString = 64,
  kList = 128,
  kObject = 256,
  kIrregular = 512,  // No column could hold it, or it was not looked into.
};

// Lines that each hold one object, plain, gzip or zstd. Every line is parsed. The index has one
// finding, in JSON, which describes the objects as `[seen, item or null, {key: the same}]`.
FramingPtr lines_framing();

}  // namespace batchmill::json
