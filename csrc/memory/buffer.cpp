#include "memory/buffer.h"

#include <algorithm>
#include <new>

#include "memory/free_list.h"
#include "memory/limit.h"

namespace batchmill {

Buffer::~Buffer() {
  if (data_ != nullptr) free_list::give({data_, capacity_ + kSlack, shard_});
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
