#include "order/shuffle_window.h"

#include <numeric>

#include "base/bytes.h"
#include "order/random.h"

namespace batchmill {
namespace {

// Draws each block once, in rounds that take one from every stretch of the data. Within a round the
// stretches follow one another by the golden ratio, so that even a few draws are spread evenly.
class BlockDraws {
 public:
  BlockDraws(uint64_t blocks, uint64_t window_blocks, uint64_t key)
      : blocks_(blocks),
        rounds_(ceil_div(blocks, window_blocks)),
        stretches_(ceil_div(blocks, rounds_)),
        hop_(below(stretches_, 0x9e3779b97f4a7c15)),
        stretch_(below(stretches_, derive(key, stretches_))),
        shuffled_(stretches_ * rounds_) {
    std::iota(shuffled_.begin(), shuffled_.end(), 0);
    for (uint64_t stretch = 0; stretch < stretches_; ++stretch) {
      shuffle(std::span(shuffled_).subspan(stretch * rounds_, rounds_), derive(key, stretch));
    }
    while (std::gcd(hop_, stretches_) != 1) ++hop_;
  }

  uint64_t next() {
    uint64_t block = blocks_;
    while (block >= blocks_) {  // The last stretch is filled up with blocks that do not exist.
      block = shuffled_[(stretch_ * rounds_) + (draws_++ / stretches_)];
      stretch_ = (stretch_ + hop_) % stretches_;
    }
    return block;
  }

 private:
  uint64_t blocks_;
  uint64_t rounds_;
  uint64_t stretches_;
  uint64_t hop_;
  uint64_t stretch_;
  uint64_t draws_ = 0;
  std::vector<uint64_t> shuffled_;  // The blocks, shuffled within each stretch.
};

// Deals the rows of the drawn streams into spans. A stream or a block may be cut between two.
class Spans {
 public:
  // `bounds` are some of the layout's.
  Spans(const Layout& layout, std::span<const uint64_t> bounds, uint64_t window_blocks,
        uint64_t key)
      : bounds_(bounds),
        firsts_(streams_within(layout, bounds)),
        lanes_(std::clamp<uint64_t>(kDecoderBytes / (layout.streams.decoder_bytes | 1), 1,
                                    kMostLanes)),
        draws_(firsts_.empty() ? bounds.size() - 1 : firsts_.size() - 1,
               firsts_.empty() ? window_blocks : lanes_, key) {}

  // Valid until the next call.
  Rows next(uint64_t rows) {
    span_.clear();
    std::vector<Range> streams;  // Of `span_`.
    for (; rows > 0; rows -= span_.back().count) {
      const bool starts = unused_.count == 0 && blocks_.count == 0;
      if (starts) {
        const uint64_t drawn = draws_.next();
        blocks_ = firsts_.empty() ? Range{drawn, 1}
                                  : Range{firsts_[drawn], firsts_[drawn + 1] - firsts_[drawn]};
      }
      if (unused_.count == 0) {
        unused_ = {bounds_[blocks_.first], bounds_[blocks_.first + 1] - bounds_[blocks_.first]};
        blocks_ = {blocks_.first + 1, blocks_.count - 1};
      }
      if (!firsts_.empty())
        ++(starts || streams.empty() ? streams.emplace_back(Range{span_.size(), 0})
                                     : streams.back())
              .count;
      const uint64_t count = std::min(rows, unused_.count);
      span_.push_back({unused_.first, count});
      unused_ = {unused_.first + count, unused_.count - count};
    }
    if (!streams.empty()) interleave(std::move(streams));
    return span_;
  }

 private:
  static constexpr uint64_t kDecoderBytes = uint64_t{257} << 20;
  static constexpr uint64_t kMostLanes = 16;

  // The first block of each, and then the end. Nothing if the layout has none.
  static std::vector<uint64_t> streams_within(const Layout& layout,
                                              std::span<const uint64_t> bounds) {
    if (layout.streams.firsts.empty()) return {};
    const uint64_t before = bounds.data() - layout.bounds.data();
    std::vector<uint64_t> firsts{0};
    for (const uint64_t first : layout.streams.firsts_among(layout.blocks())) {
      if (first > before && first - before + 1 < bounds.size()) firsts.push_back(first - before);
    }
    firsts.push_back(bounds.size() - 1);
    return firsts;
  }

  // Each lane gives a block in turn, and takes the next stream when its own has ended.
  void interleave(std::vector<Range> streams) {
    const std::vector<Range> blocks = std::exchange(span_, {});
    const size_t lanes = std::min(lanes_, streams.size());
    for (size_t turn = 0, unopened = lanes; span_.size() < blocks.size(); ++turn) {
      Range& lane = streams[turn % lanes];
      if (lane.count == 0 && unopened < streams.size()) lane = streams[unopened++];
      if (lane.count == 0) continue;
      span_.push_back(blocks[lane.first++]);
      --lane.count;
    }
  }

  std::span<const uint64_t> bounds_;
  std::vector<uint64_t> firsts_;
  uint64_t lanes_;
  BlockDraws draws_;
  Range blocks_{0, 0};  // What is left of the latest stream.
  Range unused_{0, 0};  // And of the latest block.
  std::vector<Range> span_;
};

}  // namespace

ShuffleWindow::ShuffleWindow(Rows rows, std::optional<uint64_t> key)
    : Window(rows.empty() ? 0 : rows.front().first, {rows.begin(), rows.end()}) {
  bounds_.reserve(rows.size() + 1);
  for (const Range range : rows) bounds_.push_back(bounds_.back() + range.count);
  if (key) permutation_.emplace(size(), *key);
}

void ShuffleWindow::append_rows(Range positions, std::vector<Range>& out) const {
  if (!permutation_) {
    for_each_part(bounds_, {&positions, 1}, [&](size_t part, Range range) {
      add_rows(out, {rows()[part].first + range.first, range.count});
    });
    return;
  }
  std::vector<uint64_t> places(positions.count);
  permutation_->values(positions.first, places);
  const size_t before = out.size();
  out.resize(before + places.size());
  const auto starts = std::span(bounds_).first(rows().size());
  for (size_t i = 0; i < places.size(); ++i) {
    const size_t part = part_of(starts, places[i]);
    out[before + i] = {rows()[part].first + places[i] - starts[part], 1};
  }
}

std::vector<Piece> pieces_of(const WindowPtr& window, Rows wanted) {
  std::vector<Piece> pieces;
  for (const Range positions : wanted) pieces.push_back({window, positions});
  return pieces;
}

std::vector<Range> spread_blocks(const Layout& layout, std::span<const uint64_t> bounds,
                                 uint64_t window_blocks, uint64_t key) {
  Spans spans(layout, bounds, window_blocks, key);
  const Rows blocks = spans.next(bounds.back() - bounds.front());
  return {blocks.begin(), blocks.end()};
}

std::vector<Piece> shuffled_pieces(const Layout& layout, uint64_t window_blocks, const Deal& deal,
                                   uint64_t key, Rows wanted) {
  Spans spans(layout, layout.bounds, window_blocks, derive(key, 0));
  std::vector<Piece> pieces;
  uint64_t windows = 0;
  Range covered{0, 0};  // The positions of the latest window.
  for (uint64_t rank = 0; rank < deal.world_size && !wanted.empty(); ++rank) {
    const Rows span = spans.next(deal.span(rank).count);
    const uint64_t groups = ceil_div(span.size(), window_blocks);
    for (uint64_t group = 0; group < groups; ++group) {
      const Rows rows = span.first(scaled(group + 1, span.size(), groups))
                            .subspan(scaled(group, span.size(), groups));
      covered = {covered.end(), count_rows(rows)};
      ++windows;
      if (wanted.empty() || wanted[0].first >= covered.end()) continue;

      const auto window = std::make_shared<ShuffleWindow>(rows, derive(key, windows));
      for (; !wanted.empty() && wanted[0].first < covered.end(); wanted = wanted.subspan(1)) {
        const uint64_t first = std::max(wanted[0].first, covered.first);
        const uint64_t end = std::min(wanted[0].end(), covered.end());
        pieces.push_back({window, {first - covered.first, end - first}});
        if (end < wanted[0].end()) break;  // It goes on in the next window.
      }
    }
  }
  return pieces;
}

}  // namespace batchmill
