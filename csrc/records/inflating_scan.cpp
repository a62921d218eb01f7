#include "records/inflating_scan.h"

#include "order/layout.h"

namespace batchmill {

// Gives false at the end of the file.
bool InflatingScan::refill() {
  stop_.throw_if_requested();
  if (stream_->at_point() && (is_zstd_ || stream_->decoded() >= block_start_.out + kBlockBytes)) {
    // A frame in progress may still need the mark that comes before it.
    if (newest_->point.out <= frame_start_) std::swap(newest_, earlier_);
    newest_->point = stream_->point(newest_->window);
  } else if (is_zstd_) {
    inside_ = stream_->point(newest_->window);
  }
  unread_ = piece_.bytes().first(stream_->read({piece_.data(), piece_.size()}, true));
  return !unread_.empty();
}

// A block starts at the last mark before its first frame. A long zstd frame has no marks, and is
// cut between records.
void InflatingScan::add(Span span) {
  const Mark& mark = newest_->point.out <= frame_start_ ? *newest_ : *earlier_;
  if (index_.size() == 0 ||
      mark.point.out >= block_start_.out + (block_start_.is_inside_frame() ? 1 : kBlockBytes)) {
    index_.start_block(block_start_ = mark.point, mark.window);
  } else if (inside_.is_inside_frame() &&
             frame_start_ >= std::max(block_start_.out, mark.point.out) + (2 * kBlockBytes)) {
    index_.start_block(block_start_ = {inside_.in, frame_start_, inside_.bits}, mark.window);
  }
  index_.add(span);
}

}  // namespace batchmill
