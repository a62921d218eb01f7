#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

namespace batchmill {

// Takes `count` consecutive keys that nothing else in this process has, and gives the first.
inline uint64_t unique_keys(uint64_t count) {
  static std::atomic<uint64_t> next{1};
  return next.fetch_add(count, std::memory_order_relaxed);
}

// A hash map from those keys that is quick enough to ask once a row. It only grows.
template <typename Value>
class KeyMap {
 public:
  const Value* find(uint64_t key) const {
    if (slots_.empty()) return nullptr;
    const Slot& slot = slots_[position(key)];
    return slot.key == key ? &slot.value : nullptr;
  }

  // Adds the key, with an empty value, if it is not there.
  Value& operator[](uint64_t key) {
    if (4 * (size_ + 1) > slots_.size()) grow();
    Slot& slot = slots_[position(key)];
    size_ += slot.key == key ? 0 : 1;
    slot.key = key;
    return slot.value;
  }

  size_t size() const { return size_; }

 private:
  struct Slot {
    uint64_t key = 0;
    Value value{};
  };

  size_t position(uint64_t key) const {
    const size_t mask = slots_.size() - 1;
    size_t at = ((key * 0x9e3779b97f4a7c15) >> 32) & mask;
    while (slots_[at].key != key && slots_[at].key != 0) at = (at + 1) & mask;
    return at;
  }

  void grow() {
    auto old = std::exchange(slots_, std::vector<Slot>(slots_.empty() ? 32 : 2 * slots_.size()));
    for (Slot& slot : old) {
      if (slot.key != 0) slots_[position(slot.key)] = std::move(slot);
    }
  }

  std::vector<Slot> slots_;
  size_t size_ = 0;
};

}  // namespace batchmill
