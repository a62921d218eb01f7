#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

#include "base/bytes.h"

namespace batchmill {

// Bytes that grow to a size that nobody knows beforehand. Unlike a Buffer's, they are never in
// memory twice, since realloc moves large blocks by remapping their pages. Used by one thread.
class GrowingBytes {
 public:
  uint8_t* data() { return data_.get(); }
  size_t size() const { return size_; }
  Bytes bytes() const { return {data_.get(), size_}; }

  void append(Bytes more) {
    if (!more.empty()) std::memcpy(extend(more.size()), more.data(), more.size());
  }

  template <typename T>
  void push(T value) {
    store(extend(sizeof(T)), value);
  }

  // Appends `other`, which gives its memory back piece by piece.
  void absorb(GrowingBytes other) {
    constexpr size_t kPiece = size_t{1} << 20;
    uint8_t* const to = extend(other.size_);
    while (other.size_ > 0) {
      const size_t count = std::min(other.size_, kPiece);
      other.size_ -= count;
      std::memcpy(to + other.size_, other.data() + other.size_, count);
      other.shrink_to_fit();
    }
  }

  void shrink_to_fit() { set_capacity(std::max<size_t>(size_, 1)); }

 private:
  struct Free {
    void operator()(uint8_t* data) const { std::free(data); }
  };

  uint8_t* extend(size_t more) {
    if (more > capacity_ - size_) set_capacity(std::max(size_ + more, 2 * size_));
    size_ += more;
    return data() + size_ - more;
  }

  void set_capacity(size_t capacity) {
    uint8_t* const old = data_.release();
    auto* const moved = static_cast<uint8_t*>(std::realloc(old, capacity));
    data_.reset(moved != nullptr ? moved : old);
    if (moved == nullptr) throw std::bad_alloc();
    capacity_ = capacity;
  }

  std::unique_ptr<uint8_t, Free> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace batchmill
