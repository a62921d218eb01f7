// The part of a published index that describes one file of records. docs/storage.md has the format.
#pragma once

#include <string>
#include <vector>

#include "records/record_file.h"

namespace batchmill::published {

struct Encoded {
  Buffer blocks;  // Read at opening.
  Buffer tables;  // One for each block, read with that block.
};

// The tables will start at `table_offset` of their file. The index must be one from a scan.
Encoded encode(const RecordFile& file, uint64_t table_offset);

// Throws CorruptData unless the blocks are in order and their tables lie inside `tables`.
IndexPtr open(uint64_t records, Compression compression, Bytes blocks, FilePtr tables,
              std::vector<std::string> notes);

// Appends the spans of a block of a published index, and gives its inflate window.
const uint8_t* read_table(const RecordIndex& index, size_t block, Inputs& inputs, Buffer& spans);

// The index that a scan would give. Local files are read by that, row by row.
IndexPtr complete(const RecordIndex& index, const std::function<void()>& heed);

}  // namespace batchmill::published
