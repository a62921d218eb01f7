#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace batchmill::tables::parquet {

// The numbers are the format's.
enum class Physical : uint8_t {
  kBoolean,
  kInt32,
  kInt64,
  kInt96,
  kFloat,
  kDouble,
  kByteArray,
  kFixedLength
};
enum class Codec : uint8_t { kNone, kSnappy, kGzip, kLzo, kBrotli, kHadoopLz4, kZstd, kLz4 };

// A leaf of the schema.
struct Stored {
  std::string name;
  Physical physical = Physical::kBoolean;
  uint64_t width = 0;  // Of a decoded value; 0 for strings.
  uint8_t most_defined = 0;
  // For each list around it, from the row: the definition level at which that has an item.
  std::vector<uint8_t> filled;
};

// One leaf in one row group.
struct Chunk {
  Codec codec = Codec::kNone;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t decoded_size = 0;
  uint64_t values = 0;  // With those that are missing.
  uint64_t index_offset = 0;
  uint64_t index_size = 0;              // 0 without a page index.
  uint64_t indexed_pages = UINT64_MAX;  // How many of its first pages may use the dictionary.
  // A bit for each of the leaf's levels (see Output).
  uint8_t has_missing = 0;
  uint8_t may_have_missing = 0;
};

// Where a file's columns lie. Their logical types are left to pyarrow. Immutable.
struct Footer {
  // Throws CorruptData, or Unsupported for a file that is encrypted.
  explicit Footer(Bytes thrift);

  const Chunk& chunk(size_t group, size_t leaf) const {
    return chunks[(group * leaves.size()) + leaf];
  }

  std::vector<Stored> leaves;
  std::vector<uint64_t> rows;  // Of each row group.
  std::vector<Chunk> chunks;
  std::string schema;  // Equal in files of which pyarrow gives the same schema.
};

using FooterPtr = std::shared_ptr<Footer>;

}  // namespace batchmill::tables::parquet
