#include "records/example/key_table.h"

#include "order/random.h"

namespace batchmill::example {

KeyTable::KeyTable(std::vector<std::pair<std::string, uint32_t>> keys)
    : keys_(std::move(keys)),
      slots_(std::bit_ceil((8 * keys_.size()) + 2)),
      shift_(64 - std::countr_zero(slots_.size())) {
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
  std::fill(slots_.begin(), slots_.end(), Slot{});
  size_t collisions = 0;
  for (const auto& [key, number] : keys_) {
    const std::string padded = key + std::string(8, '\0');
    const Print print = print_of(as_bytes(padded).data(), key.size());
    size_t at = home_of(print, as_bytes(padded).data());
    for (; slots_[at].number != kAbsent; at = (at + 1) & (slots_.size() - 1)) ++collisions;
    slots_[at] = {print, key.data(), number};
  }
  return collisions;
}

}  // namespace batchmill::example
