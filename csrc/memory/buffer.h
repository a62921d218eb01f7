#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "base/bytes.h"

namespace batchmill {

// Growable, uninitialised bytes, aligned to a cache line and followed by kSlack bytes that may be
// read and scribbled on. The memory comes from a process-wide free list, so that a steady flow of
// batches causes no page faults. Any one thread at a time may use or destroy it.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) { extend(size); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer();

  uint8_t* data() { return data_; }
  const uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  Bytes bytes() const { return {data_, size_}; }

  template <typename T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data_), size_ / sizeof(T)};
  }

  // Makes room for `more` bytes and gives the address of the end, which is never null.
  uint8_t* reserve(size_t more) {
    if (more >= capacity_ - size_) grow(more);
    return data_ + size_;
  }

  // Has an empty buffer take that room in pinned memory, if there is some and it is worth while.
  // Should it outgrow that, it moves to ordinary memory.
  void reserve_pinned(size_t more);

  // Takes in `more` bytes that were reserved and written.
  void advance(size_t more) { size_ += more; }

  uint8_t* extend(size_t more) {
    uint8_t* const end = reserve(more);
    size_ += more;
    return end;
  }

  [[gnu::always_inline]] void append(Bytes bytes) {
    if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
  }

  template <typename T>
  void push(T value) {
    store(extend(sizeof(T)), value);
  }

  void truncate(size_t size) { size_ = size; }

 private:
  void grow(size_t more);
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    std::swap(shard_, other.shard_);
  }

  uint8_t* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t shard_ = 0;  // Of the free list.
};

}  // namespace batchmill
