#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "records/example/usual.h"

namespace batchmill::example {

// The keys of one Example in their order, which the next is likely to share. Checking that takes
// two wide comparisons for each feature and no branch. It holds only for features of under 128
// bytes, which is where finding them costs more than decoding them. Used by one thread.
class Prediction {
 public:
  // Adds the next key. Gives false if it is too long to be predicted.
  bool expect(const uint8_t* key, size_t key_size, size_t slot) {
    if (key_size + 5 > sizeof(Entry::bytes)) return false;
    std::array<uint8_t, sizeof(Entry::bytes)> bytes{kFirst, 0, kFirst,
                                                    static_cast<uint8_t>(key_size)};
    std::array<uint8_t, sizeof(Entry::bytes)> mask{};
    *std::copy_n(key, key_size, &bytes[4]) = kSecond;
    std::fill_n(mask.begin(), key_size + 5, 0xff);
    mask[1] = 0x80;  // The entry's size is any of one byte.
    entries_.push_back({load<Words>(bytes.data()), load<Words>(mask.data()), key_size + 6, slot});
    return true;
  }

  // Notes each feature in its slot of `found`. If the record differs, it leaves those empty.
  bool locate(Bytes record, Bytes* found) const {
    const uint8_t* at = record.data();
    const uint8_t* const end = at + record.size();
    Vector differences{};
    size_t wrong_sizes = usual::unwrap(at, end, kFirst) ? 0 : 1;
    auto entry = entries_.begin();
    for (; entry != entries_.end() && at < end; ++entry) {
      differences |=
          ((load<Vector>(at) ^ entry->bytes.first) & entry->mask.first) |
          ((load<Vector>(at + sizeof(Vector)) ^ entry->bytes.second) & entry->mask.second);
      const size_t size = at[1] + 2;
      wrong_sizes |= at[entry->header - 1] ^ (size - entry->header);
      std::construct_at(found + entry->slot, at + entry->header, (size - entry->header) & 0x7f);
      at += size;
    }
    if (entry == entries_.end() && at == end &&
        (differences[0] | differences[1] | wrong_sizes) == 0) {
      return true;
    }
    for (const Entry& each : entries_) found[each.slot] = {};
    return false;
  }

 private:
  using Vector [[gnu::vector_size(16)]] = uint64_t;
  struct Words {
    Vector first;
    Vector second;
  };

  struct Entry {
    Words bytes;
    Words mask;
    size_t header;  // The bytes before the feature.
    size_t slot;
  };

  std::vector<Entry> entries_;
};

}  // namespace batchmill::example
