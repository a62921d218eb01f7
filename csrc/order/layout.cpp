#include "order/layout.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/rows.h"

namespace batchmill {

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
  for (size_t i = 1; i < next.bounds.size(); ++i) bounds.push_back(start + next.bounds[i]);
  bytes += next.bytes;
  side_bytes += next.side_bytes;
  side_reach += next.side_reach;
  compressed = compressed || (next.compressed && next.rows() > 0);
}

void Layout::scale_costs(uint64_t base_blocks) {
  if (base_blocks == 0) return;
  bytes = blocks() * ceil_div(bytes, base_blocks);
  side_reach = blocks() * ceil_div(side_reach, base_blocks);
  side_bytes = std::min(side_bytes, side_reach);
}

bool Layout::outweighs(const Layout& other) const {
  return std::pair(compressed, bytes) > std::pair(other.compressed, other.bytes);
}

void Layout::add_side(const Layout& side) {
  if (rows() == 0 || (compressed && !side.compressed)) return;
  if (!side.compressed || side.bounds == bounds) {
    bytes += side.bytes;
    side_bytes += side.side_bytes;
    side_reach += side.side_reach;
    return;
  }
  uint64_t touched = 0;
  for (size_t i = 0; i < blocks(); ++i) {
    touched += part_of(side.bounds, bounds[i + 1] - 1) - part_of(side.bounds, bounds[i]) + 1;
  }
  side_bytes += side.bytes + side.side_bytes;
  side_reach += touched * ceil_div(side.bytes + side.side_reach, side.blocks());
}

}  // namespace batchmill
