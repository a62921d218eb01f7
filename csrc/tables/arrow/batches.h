#pragma once

#include <memory>
#include <vector>

#include "storage/file.h"
#include "tables/pieces.h"

namespace batchmill::tables::arrow {

// Record batches, in a file or in memory. The fields of their schema are numbered depth first.
// Filled by one thread, and then immutable.
struct Batches {
  enum class Codec : uint8_t { kNone, kLz4, kZstd };
  static constexpr uint32_t kNoDictionary = UINT32_MAX;

  // In memory, `offset` is an address and the sizes are not known.
  struct Place {
    uint64_t offset = 0;
    uint64_t size = 0;
    uint64_t decoded_size = 0;
    Codec codec = Codec::kNone;
  };

  struct Array {
    uint64_t length = 0;
    uint64_t offset = 0;
    uint64_t nulls = 0;
    uint64_t first_buffer = 0;
    uint32_t buffers = 0;
    uint32_t dictionary = kNoDictionary;  // Among `dictionaries`.
  };

  const Array& array(size_t batch, size_t field) const { return arrays[(batch * fields) + field]; }

  FilePtr file;                 // Null in memory.
  std::shared_ptr<void> owner;  // Of the memory.
  size_t fields = 0;
  std::vector<uint64_t> bounds{0};  // The first row of each batch, and then the total.
  std::vector<Array> arrays;
  std::vector<Array> dictionaries;
  std::vector<Place> buffers;
};

using BatchesPtr = std::shared_ptr<Batches>;

// One leaf, with a piece for each batch. `path` has the field of each step and of the leaf, and
// `index_width` is that of its indices if it has a dictionary.
PiecesPtr leaf_of(BatchesPtr batches, Leaf leaf, std::vector<size_t> path, uint64_t index_width);

}  // namespace batchmill::tables::arrow
