#include "records/example/key_table.h"

#include "order/random.h"

namespace batchmill::example {

KeyTable::KeyTable(std::vector<std::pair<std::string, uint32_t>> keys)
    : known_{{{0, 0, UINT64_MAX}, kAbsent, ""}}, slots_(std::bit_ceil((8 * keys.size()) + 2)) {
  shift_ = 64 - std::countr_zero(slots_.size());
  for (auto& [key, number] : keys) {
    const std::string padded = key + std::string(8, '\0');
    known_.push_back({print_of(as_bytes(padded).first(key.size())), number, std::move(key)});
  }
  // A key that is not in its home slot costs a mispredicted branch in every record, so a few hash
  // functions are tried.
  constexpr uint64_t kTries = 32;
  for (uint64_t attempt = 0; attempt < kTries; ++attempt) {
    multiplier_ = derive(0, attempt) | 1;
    if (place_keys() == 0) break;
  }
}

// Gives the number of collisions.
size_t KeyTable::place_keys() {
  std::fill(slots_.begin(), slots_.end(), 0);
  size_t collisions = 0;
  for (uint32_t i = 1; i < known_.size(); ++i) {
    size_t at = home_of(known_[i].print, as_bytes(known_[i].key));
    for (; slots_[at] != 0; at = (at + 1) & (slots_.size() - 1)) ++collisions;
    slots_[at] = i;
  }
  return collisions;
}

}  // namespace batchmill::example
