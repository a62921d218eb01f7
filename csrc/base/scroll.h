#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "base/bytes.h"

namespace batchmill {

// A file that is read mostly forwards, and need not be in memory as a whole. Used by one thread.
// A copy moves on its own.
class Scroll {
 public:
  struct Stretch {
    uint64_t offset = 0;
    Bytes bytes;
    std::shared_ptr<const void> owner;  // Null if the bytes outlive the scroll.
  };
  // The size of a stream until a stretch has fallen short. Such a scroll only moves forwards.
  static constexpr uint64_t kUnknownSize = UINT64_MAX / 2;

  // Gives a stretch that holds `least` bytes at `offset`, and is followed by kSlack readable ones.
  using Supply = std::function<Stretch(uint64_t offset, uint64_t least)>;

  Scroll(Bytes whole) : size_(whole.size()), held_{0, whole, nullptr} {}  // NOLINT(*-explicit-*)
  Scroll(uint64_t size, Supply supply) : size_(size), supply_(std::move(supply)) {}

  uint64_t size() const { return size_; }

  // The bytes at hand from `offset` on: at least `least`, unless the file ends first. They are
  // valid until the next call.
  Bytes from(uint64_t offset, uint64_t least) {
    if (offset >= size_) return {};
    least = std::min(least, size_ - offset);
    if (!inside(offset - held_.offset, least, held_.bytes.size())) {
      held_ = supply_(offset, least);
      if (const uint64_t end = held_.offset + held_.bytes.size(); end < offset + least) size_ = end;
      if (offset >= size_) return {};
    }
    return held_.bytes.subspan(offset - held_.offset);
  }

  // Whether it has at least `end` bytes. A stream moves up to there.
  bool reaches(uint64_t end) {
    if (size_ == kUnknownSize && end > 0) from(std::min(end, size_) - 1, 1);
    return end <= size_;
  }

  // The same, and no more than `size`.
  Bytes at(uint64_t offset, uint64_t size) {
    const Bytes bytes = from(offset, size);
    return bytes.first(std::min(size, bytes.size()));
  }

 private:
  uint64_t size_;
  Stretch held_;
  Supply supply_;
};

}  // namespace batchmill
