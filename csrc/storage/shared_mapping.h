#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "storage/mapping.h"

namespace batchmill {

// One version of one file, as this machine's file system tells it from all others.
struct Version {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_ns = 0;
  uint32_t sample = 0;  // A checksum of its start, its middle and its end.
  auto operator<=>(const Version&) const = default;
};

// A hold on the process's one mapping of a version, which is unmapped when the last hold goes.
// Taking and dropping holds needs no lock. Never drop one while holding Table::kMappings.
class SharedMapping {
 public:
  // Entries are reused but never freed, so `try_hold` may be given one that has lost its mapping.
  struct alignas(kCacheLine) Entry {
    std::atomic<uint64_t> holds{0};
    std::optional<Mapping> mapping;
    Version version;
    std::atomic<int64_t> next_stat_ns{0};
    std::atomic<bool> written_to{false};
    size_t keepers = 0;          // The Files that keep it mapped. Guarded by Table::kMappings,
    Entry* next_free = nullptr;  // as is this.
  };

  SharedMapping() = default;
  SharedMapping(const SharedMapping& other) : entry_(other.entry_) {
    if (entry_ != nullptr) ++entry_->holds;
  }
  SharedMapping(SharedMapping&& other) noexcept : entry_(std::exchange(other.entry_, nullptr)) {}
  SharedMapping& operator=(SharedMapping other) noexcept {
    std::swap(entry_, other.entry_);
    return *this;
  }
  ~SharedMapping();

  // Maps the open file, unless there is a sound mapping of this version already.
  static SharedMapping of(const Version& version, int descriptor, const std::string& path);

  // Holds whatever the entry has now, which may be another file's mapping, or nothing.
  static SharedMapping try_hold(Entry* entry);

  explicit operator bool() const { return entry_ != nullptr; }
  const Mapping* operator->() const { return &*entry_->mapping; }
  Entry* entry() const { return entry_; }

  // False once what was read from it may be wrong.
  bool sound() const { return !entry_->written_to && entry_->mapping->intact(); }

 private:
  explicit SharedMapping(Entry* held) : entry_(held) {}

  Entry* entry_ = nullptr;
};

}  // namespace batchmill
