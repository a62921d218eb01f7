#include "storage/shared_mapping.h"

#include <deque>
#include <map>

#include "base/fork.h"
#include "storage/bus_guard.h"

namespace batchmill {
namespace {

using Entry = SharedMapping::Entry;

// Guarded by Table::kMappings, and never destroyed.
struct Entries {
  std::deque<Entry> all;
  Entry* free = nullptr;
  std::map<Version, Entry*> newest;
};

Entries& entries() {
  static auto* const instance = new Entries;
  return *instance;
}

Entry* newest_of(const Version& version) {
  const auto found = entries().newest.find(version);
  return found == entries().newest.end() ? nullptr : found->second;
}

Entry* unused_entry() {
  const auto lock = lock_table(Table::kMappings);
  Entry*& free = entries().free;
  return free == nullptr ? &entries().all.emplace_back() : std::exchange(free, free->next_free);
}

void recycle(Entry* entry) {
  entry->mapping.reset();
  const auto lock = lock_table(Table::kMappings);
  if (newest_of(entry->version) == entry) entries().newest.erase(entry->version);
  entry->next_free = std::exchange(entries().free, entry);
}

}  // namespace

SharedMapping::~SharedMapping() {
  if (entry_ != nullptr && --entry_->holds == 0) recycle(entry_);
}

SharedMapping SharedMapping::try_hold(Entry* entry) {
  uint64_t holds = entry == nullptr ? 0 : entry->holds.load(std::memory_order_relaxed);
  while (holds > 0 && !entry->holds.compare_exchange_weak(holds, holds + 1)) {
  }
  return SharedMapping(holds > 0 ? entry : nullptr);
}

SharedMapping SharedMapping::of(const Version& version, int descriptor, const std::string& path) {
  bus_guard::install();
  SharedMapping known;
  {
    const auto lock = lock_table(Table::kMappings);
    known = try_hold(newest_of(version));
  }
  if (known && known.sound()) return known;

  Entry* const entry = unused_entry();
  entry->version = version;
  entry->next_stat_ns = 0;
  entry->written_to = false;
  try {
    entry->mapping.emplace(descriptor, version.size, path);
  } catch (...) {
    recycle(entry);
    throw;
  }
  entry->holds = 1;
  SharedMapping fresh(entry);

  const auto lock = lock_table(Table::kMappings);
  if (Entry* const rival = newest_of(version); rival != known.entry()) {
    if (SharedMapping theirs = try_hold(rival)) return theirs;
  }
  entries().newest[version] = entry;
  return fresh;
}

}  // namespace batchmill
