#include "sources/block.h"

#include "sources/recent_blocks.h"

namespace batchmill {

BlockStore::~BlockStore() { recent_blocks::forget(first_key_, count_); }

}  // namespace batchmill
