#include "memory/buffer.h"

#include <algorithm>
#include <new>

#include "memory/free_list.h"
#include "memory/limit.h"
#include "memory/pinned.h"

namespace batchmill {

Buffer::~Buffer() {
  if (data_ == nullptr) return;
  (shard_ == pinned::kShard ? pinned::give : free_list::give)({data_, capacity_ + kSlack, shard_});
}

void Buffer::reserve_pinned(size_t more) {
  constexpr size_t kSmallest = 16 << 10;  // Less is copied in a microsecond.
  if (data_ != nullptr || more < kSmallest || more > memory_limit()) return;
  if (const auto memory = pinned::take(more + 1 + kSlack)) {
    data_ = memory->data;
    capacity_ = memory->size - kSlack;
    shard_ = memory->shard;
  }
}

void Buffer::grow(size_t more) {
  // While it grows, its bytes are there twice.
  if (more > memory_limit() || (2 * size_) + more > memory_limit()) throw std::bad_alloc();
  const auto memory = free_list::take(std::max(size_ + more + 1, 2 * size_) + kSlack);
  Buffer larger;
  larger.data_ = memory.data;
  larger.size_ = size_;
  larger.capacity_ = memory.size - kSlack;
  larger.shard_ = memory.shard;
  if (size_ != 0) std::memcpy(larger.data_, data_, size_);
  swap(larger);
}

}  // namespace batchmill
