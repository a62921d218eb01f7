#pragma once

#include <algorithm>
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

  // `key` must be followed by 8 readable bytes.
  [[gnu::always_inline]] uint32_t find(Bytes key) const {
    const Print print = print_of(key);
    for (size_t at = home_of(print, key);; at = (at + 1) & (slots_.size() - 1)) {
      const Known& known = known_[slots_[at]];
      if (known.print == print && (key.size() <= kPrinted || known.key == as_text(key))) {
        return known.number;
      }
      if (slots_[at] == 0) return kAbsent;
    }
  }

 private:
  static constexpr size_t kPrinted = 16;

  // A key's first and last 8 bytes and its size: all of it, up to kPrinted bytes.
  struct Print {
    uint64_t head;
    uint64_t tail;
    uint64_t size;
    bool operator==(const Print&) const = default;
  };

  struct Known {
    Print print;
    uint32_t number;
    std::string key;
  };

  static Print print_of(Bytes key) {
    const size_t covered = std::min<size_t>(key.size(), 8);
    const uint64_t mask = (uint64_t{1} << (4 * covered) << (4 * covered)) - 1;
    return {load<uint64_t>(key.data()) & mask,
            load<uint64_t>(key.data() + key.size() - covered) & mask, key.size()};
  }

  size_t home_of(Print print, Bytes key) const {
    uint64_t hash = (print.head * 0x9e3779b97f4a7c15) + print.tail + print.size;
    for (size_t at = 8; at + 8 < key.size(); at += 8) {
      hash = (std::rotl(hash, 29) * multiplier_) + load<uint64_t>(key.data() + at);
    }
    return (hash * multiplier_) >> shift_;
  }

  size_t place_keys();

  std::vector<Known> known_;     // The first stands for an empty slot.
  std::vector<uint32_t> slots_;  // Positions in known_.
  uint64_t multiplier_ = 0;
  int shift_;
};

}  // namespace batchmill::example
