#pragma once

#include <vector>

#include "base/stop.h"
#include "storage/file.h"
#include "tables/parquet/footer.h"

namespace batchmill::tables::parquet {

// A dictionary, or a page with those after it that go on with its last row. Caches and published
// indexes hold these as they are, so they are not trusted.
struct PageRun {
  uint64_t offset;
  uint64_t size;
  uint64_t rows;          // None in a dictionary.
  uint64_t decoded_size;  // An estimate.
  uint32_t group;
  uint32_t has_indices;
};

// Those of one leaf, from the file's page index where it has one, and else from the pages' headers.
// Errors name the file and the place.
std::vector<PageRun> find_pages(const File& file, const Footer& footer, size_t leaf,
                                const Stop& stop);

}  // namespace batchmill::tables::parquet
