#include "order/layout.h"

#include <numeric>

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/rows.h"
#include "order/random.h"

namespace batchmill {

std::vector<uint64_t> Streams::firsts_among(uint64_t count) const {
  std::vector<uint64_t> own(firsts.empty() ? count : 0);
  std::iota(own.begin(), own.end(), 0);
  for (const uint64_t first : firsts) {
    const uint64_t block = scaled(first, count, blocks);
    if (block < count && (own.empty() || block > own.back())) own.push_back(block);
  }
  return own;
}

Layout Layout::chunked(uint64_t rows, uint64_t block_rows, uint64_t block_bytes) {
  Layout layout;
  if (rows > 0) layout.bounds.reserve(ceil_div(rows, block_rows) + 1);
  while (layout.rows() < rows) layout.bounds.push_back(std::min(rows, layout.rows() + block_rows));
  layout.bytes = layout.blocks() * block_bytes;
  layout.compressed = true;
  return layout;
}

Layout Layout::plain(uint64_t rows, uint64_t bytes) {
  const uint64_t blocks = std::max<uint64_t>(1, ceil_div(bytes, kBlockBytes));
  Layout layout = chunked(rows, ceil_div(rows, blocks), 0);
  layout.bytes = rows == 0 ? 0 : bytes;
  layout.compressed = false;
  return layout;
}

void Layout::append(const Layout& next) {
  const uint64_t start = rows();
  if (!streams.firsts.empty() || !next.streams.firsts.empty()) {
    if (streams.firsts.empty() || streams.blocks != blocks())
      streams.firsts = streams.firsts_among(blocks());
    for (const uint64_t first : next.streams.firsts_among(next.blocks()))
      streams.firsts.push_back(blocks() + first);
    streams.blocks = blocks() + next.blocks();
    streams.decoder_bytes = std::max(streams.decoder_bytes, next.streams.decoder_bytes);
  }
  if (overlap > 0 || next.overlap > 0) {
    tied.resize(blocks());
    tied.insert(tied.end(), next.tied.begin(), next.tied.end());
    tied.resize(blocks() + next.blocks());
    overlap = std::max(overlap, next.overlap);
  }
  for (size_t i = 1; i < next.bounds.size(); ++i) bounds.push_back(start + next.bounds[i]);
  bytes += next.bytes;
  side_bytes += next.side_bytes;
  side_reach += next.side_reach;
  compressed = compressed || (next.compressed && next.rows() > 0);
  is_lean = is_lean || next.is_lean;
}

void Layout::scale_costs(uint64_t base_blocks) {
  if (base_blocks == 0) return;
  bytes = blocks() * ceil_div(bytes, base_blocks);
  side_reach = blocks() * ceil_div(side_reach, base_blocks);
  side_bytes = std::min(side_bytes, side_reach);
}

void Layout::add_block(uint64_t end, bool continues) {
  if (continues && !tied.empty()) tied.back() = true;
  bounds.push_back(end);
  tied.push_back(false);
}

// Joined blocks are 3 to 8 times their overlap: as large as leaves 40 of them in a window.
void Layout::join_tied(uint64_t share) {
  if (overlap == 0 || rows() == 0) return;
  const auto own_bytes_of = [&](uint64_t whole) { return whole - std::min(whole, overlap); };
  const uint64_t wanted = std::min(std::clamp(own_bytes_of(share / 40), 3 * overlap, 8 * overlap),
                                   own_bytes_of(share / 2));
  const uint64_t each = std::max<uint64_t>(1, ceil_div(wanted, ceil_div(bytes + 1, blocks())));

  std::vector<uint64_t> joined{0};
  for (size_t first = 0, count = 1; first < blocks(); first += std::exchange(count, 1)) {
    while (first + count < blocks() && tied[first + count - 1]) ++count;
    const uint64_t pieces = std::max<uint64_t>(1, (count + (each / 2)) / each);
    for (uint64_t i = 1; i <= pieces; ++i)
      joined.push_back(bounds[first + scaled(count, i, pieces)]);
    bytes += (pieces - 1) * overlap;
  }
  side_reach = side_bytes +
               scaled(side_reach - std::min(side_reach, side_bytes), joined.size() - 1, blocks());
  bounds = std::move(joined);
  overlap = 0;
  tied = {};
}

void Layout::untie() {
  if (compressed && overlap > 0) {
    side_bytes += bytes;
    side_reach += scaled(overlap * std::ranges::count(tied, true), bytes + side_reach, bytes);
  }
  overlap = 0;
  tied = {};
}

bool Layout::outweighs(const Layout& other) const {
  return std::pair(compressed, bytes) > std::pair(other.compressed, other.bytes);
}

void Layout::add_side(const Layout& side) {
  if (rows() == 0 || (compressed && !side.compressed)) return;
  if (streams.firsts.empty()) streams = side.streams;
  if (!side.compressed || side.bounds == bounds) {
    bytes += side.bytes;
    side_bytes += side.side_bytes;
    side_reach += side.side_reach;
    if (side.overlap == 0 || side.bounds != bounds) return;
    overlap += side.overlap;
    tied.resize(blocks());
    for (size_t i = 0; i < blocks(); ++i) tied[i] = tied[i] || side.tied[i];
    return;
  }
  uint64_t touched = 0;
  for (size_t i = 0; i < blocks(); ++i) {
    touched += part_of(side.bounds, bounds[i + 1] - 1) - part_of(side.bounds, bounds[i]) + 1;
  }
  side_bytes += side.bytes + side.side_bytes;
  side_reach += touched * (ceil_div(side.bytes + side.side_reach, side.blocks()) + side.overlap);
}

}  // namespace batchmill
