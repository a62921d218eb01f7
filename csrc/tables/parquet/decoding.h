#pragma once

#include <functional>

#include "tables/parquet/footer.h"
#include "tables/pieces.h"

namespace batchmill::tables::parquet {

// Decodes the pages in `stored`, which hold just so many whole rows, into one buffer. A lone page
// keeps its indices; several have them looked up in what `dictionary` gives, which is from
// `decode_dictionary`. Errors name no place.
Buffer decode_pages(Bytes stored, const Stored& leaf, const Chunk& chunk, uint64_t rows,
                    const std::function<Bytes()>& dictionary);
Buffer decode_dictionary(Bytes stored, const Stored& leaf, const Chunk& chunk);

// Point into what those gave. The second is for pages that the first has found to have indices.
void open_pages(Bytes decoded, const Stored& leaf, Opened& opened);
void open_dictionary(Bytes decoded, Opened& opened);

}  // namespace batchmill::tables::parquet
