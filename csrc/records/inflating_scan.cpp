#include "records/inflating_scan.h"

#include "order/layout.h"

namespace batchmill {

// Gives false at the end of the file.
bool InflatingScan::refill() {
  stop_.throw_if_requested();
  if (stream_.at_point() && stream_.decoded() >= block_start_ + kBlockBytes) {
    // A frame in progress may still need the mark that comes before it.
    if (newest_->point.out <= frame_start_) std::swap(newest_, earlier_);
    newest_->point = stream_.point(newest_->window);
  }
  unread_ = piece_.bytes().first(stream_.read({piece_.data(), piece_.size()}, true));
  return !unread_.empty();
}

// A block starts at the last mark before its first frame.
void InflatingScan::add(Span span) {
  const Mark& mark = newest_->point.out <= frame_start_ ? *newest_ : *earlier_;
  if (index_.size() == 0 || mark.point.out >= block_start_ + kBlockBytes) {
    index_.start_block(mark.point, mark.window);
    block_start_ = mark.point.out;
  }
  index_.add(span);
}

}  // namespace batchmill
