#pragma once

#include <cstdint>
#include <mutex>

namespace batchmill {

// The process-wide tables that a forked child goes on using.
enum class Table : uint8_t { kMappings, kBuffers, kRecentBlocks, kThreadPool, kCount };

// Locks one table. fork() takes every such lock first, so the child finds each table whole and
// unlocked. Never take one while holding another.
std::unique_lock<std::mutex> lock_table(Table table);

// Changes in a forked child. Whatever relies on threads remembers it, to tell that they are gone.
uint64_t process_generation();

}  // namespace batchmill
