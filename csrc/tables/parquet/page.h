// One page as it is stored. Errors here name no place.
#pragma once

#include <optional>

#include "codec/byte_reader.h"
#include "memory/buffer.h"
#include "tables/parquet/footer.h"

namespace batchmill::tables::parquet {

// The numbers are the format's.
enum class Encoding : uint8_t {
  kPlain = 0,
  kOldDictionary = 2,
  kRle = 3,
  kBitPacked = 4,
  kDelta = 5,
  kDeltaLengths = 6,
  kDeltaStrings = 7,
  kDictionary = 8,
  kByteStreamSplit = 9,
};

struct PageHeader {
  enum class Kind : uint8_t { kData, kIndex, kDictionary, kDataV2 };

  explicit PageHeader(ByteReader& bytes);

  bool is_data() const { return kind == Kind::kData || kind == Kind::kDataV2; }
  bool has_indices() const {
    return encoding == Encoding::kOldDictionary || encoding == Encoding::kDictionary;
  }

  Kind kind = Kind::kIndex;
  uint64_t size = 0;
  uint64_t decoded_size = 0;
  std::optional<uint32_t> crc;
  uint64_t values = 0;  // With those that are missing.
  Encoding encoding = Encoding::kPlain;
  // Of version 1:
  Encoding definition_encoding = Encoding::kRle;
  // Of version 2:
  uint64_t rows = 0;
  uint64_t repetition_bytes = 0;
  uint64_t definition_bytes = 0;
  bool is_compressed = true;
};

// The three parts of a page, still encoded. Each is followed by kSlack readable bytes.
struct PageParts {
  Bytes repetition;
  Bytes definition;
  Bytes values;
};

// Checks the CRC and decompresses. The values, at least, are appended to `memory`, and the parts
// are valid until that grows.
PageParts open_page(const PageHeader& header, Bytes stored, const Stored& leaf, const Chunk& chunk,
                    Buffer& memory);

}  // namespace batchmill::tables::parquet
