#pragma once

#include <cstdint>
#include <mutex>

namespace batchmill {

// The process-wide tables that a forked child goes on using.
enum class Table : uint8_t {
  kMappings,
  kRecentBlocks,
  kLongFrames,
  kThreadPool,
  kFetches,
  kPinned,
  kStragglers,
  kBuffers
};

// The last table comes in this many shards, each with a lock of its own.
inline constexpr size_t kBufferShards = 32;

// Locks one table. fork() takes every such lock first, so the child finds each table whole and
// unlocked. Never take one while holding another.
std::unique_lock<std::mutex> lock_table(Table table, size_t shard = 0);

// Changes in a forked child. Whatever relies on threads remembers it, to tell that they are gone.
uint64_t process_generation();

}  // namespace batchmill
