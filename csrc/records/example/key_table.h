#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.h"

namespace batchmill::example {

// From a feature's key to a number. Some writers order the features anew in every record, so this
// does not guess the next key: it is a sparse hash table in which nearly every lookup is one probe
// and three comparisons. Immutable once built.
class KeyTable {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  explicit KeyTable(std::vector<std::pair<std::string, uint32_t>> keys);
  KeyTable(const KeyTable&) = delete;
  KeyTable& operator=(const KeyTable&) = delete;

  // The key must be followed by 8 readable bytes.
  uint32_t find(const uint8_t* key, size_t size) const {
    const Print print = print_of(key, size);
    for (size_t at = home_of(print, key);; at = (at + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[at];
      if (slot.print == print && (size <= kPrinted || std::memcmp(slot.key, key, size) == 0))
          [[likely]] {
        return slot.number;
      }
      if (slot.number == kAbsent) return kAbsent;
    }
  }

 private:
  static constexpr size_t kPrinted = 16;

  // kMasks[n] keeps a word's first n bytes.
  static constexpr auto kMasks = [] {
    std::array<uint64_t, 9> masks{};
    for (size_t n = 1; n < masks.size(); ++n) masks[n] = (masks[n - 1] << 8) | 0xff;
    return masks;
  }();

  // A key's first and last 8 bytes and its size: all of it, up to kPrinted bytes.
  struct Print {
    uint64_t head = 0;
    uint64_t tail = 0;
    uint64_t size = UINT64_MAX;
    bool operator==(const Print&) const = default;
  };

  struct Slot {
    Print print;
    const char* key = nullptr;
    uint32_t number = kAbsent;
  };

  static Print print_of(const uint8_t* key, size_t size) {
    const size_t covered = std::min<size_t>(size, 8);
    const uint64_t mask = kMasks[covered];
    return {load<uint64_t>(key) & mask, load<uint64_t>(key + size - covered) & mask, size};
  }

  size_t home_of(const Print& print, const uint8_t* key) const {
    uint64_t hash = print.head + std::rotl(print.tail, 21);
    for (size_t at = 8; at + 8 < print.size; at += 8) {
      hash = (std::rotl(hash, 29) * multiplier_) + load<uint64_t>(key + at);
    }
    return (hash * multiplier_) >> shift_;
  }

  size_t place_keys();

  std::vector<std::pair<std::string, uint32_t>> keys_;
  std::vector<Slot> slots_;  // They point into keys_.
  uint64_t multiplier_ = 0;
  int shift_;
};

}  // namespace batchmill::example
