#include "sources/recent_blocks.h"

#include <deque>
#include <map>
#include <vector>

#include "base/fork.h"

namespace batchmill::recent_blocks {
namespace {

using BlockPtr = std::shared_ptr<const Buffer>;

constexpr size_t kMostBytes = size_t{24} << 20;
constexpr size_t kMostBlocks = 4096;
constexpr size_t kFewestBlocks = 3;  // A row may need one from each of a few large npz members.

// Guarded by Table::kRecentBlocks. Blocks leave it in a vector that outlives the lock, because
// freeing one takes another.
struct Cache {
  std::map<uint64_t, BlockPtr> blocks;
  std::deque<uint64_t> oldest_first;
  size_t bytes = 0;

  void drop(uint64_t first_key, uint64_t count, std::vector<BlockPtr>& dropped) {
    auto entry = blocks.lower_bound(first_key);
    for (; entry != blocks.end() && entry->first < first_key + count; entry = blocks.erase(entry)) {
      bytes -= entry->second->size();
      dropped.push_back(std::move(entry->second));
    }
  }
};

Cache& cache() {
  static auto* const instance = new Cache;
  return *instance;
}

}  // namespace

BlockPtr find(uint64_t key) {
  const auto lock = lock_table(Table::kRecentBlocks);
  const auto entry = cache().blocks.find(key);
  return entry == cache().blocks.end() ? nullptr : entry->second;
}

void remember(uint64_t key, BlockPtr block) {
  std::vector<BlockPtr> dropped;
  const auto lock = lock_table(Table::kRecentBlocks);
  Cache& recent = cache();
  const size_t size = block->size();
  if (!recent.blocks.insert({key, std::move(block)}).second) return;
  recent.bytes += size;
  recent.oldest_first.push_back(key);
  while (recent.oldest_first.size() > kMostBlocks ||
         (recent.bytes > kMostBytes && recent.blocks.size() > kFewestBlocks)) {
    recent.drop(recent.oldest_first.front(), 1, dropped);
    recent.oldest_first.pop_front();
  }
}

void forget(uint64_t first_key, uint64_t count) {
  std::vector<BlockPtr> dropped;
  const auto lock = lock_table(Table::kRecentBlocks);
  cache().drop(first_key, count, dropped);
}

}  // namespace batchmill::recent_blocks
