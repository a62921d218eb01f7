#include "memory/buffer.h"

#include <algorithm>
#include <new>

#include "memory/free_list.h"

namespace batchmill {

Buffer::~Buffer() {
  if (data_ != nullptr) free_list::give({data_, capacity_ + kSlack});
}

void Buffer::grow(size_t more) {
  if (more > free_list::kLargest) throw std::bad_alloc();
  const auto memory = free_list::take(std::max(size_ + more + 1, 2 * size_) + kSlack);
  Buffer larger;
  larger.data_ = memory.data();
  larger.size_ = size_;
  larger.capacity_ = memory.size() - kSlack;
  if (size_ != 0) std::memcpy(larger.data_, data_, size_);
  swap(larger);
}

}  // namespace batchmill
