#include "views/packing.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace batchmill {
namespace {

// Half of a group's last pack is lost, so it should have this many, unless that is a large block.
constexpr uint64_t kPacksInGroup = 256;
constexpr uint64_t kFewestPacks = 32;
constexpr uint64_t kItemsInGroup = uint64_t{1} << 21;

// Adds the row's items up to `end`, cutting wherever a pack is full. `used` is of the open one.
void join(Packing& plan, uint64_t row, uint64_t end, uint64_t& used) {
  for (uint64_t first = 0; first < end;) {
    const uint64_t count = std::min(end - first, plan.length - used);
    plan.pieces.push_back({row, static_cast<uint32_t>(first), static_cast<uint32_t>(count)});
    first += count;
    used = (used + count) % plan.length;
    if (used == 0) plan.starts.push_back(plan.pieces.size());
  }
}

void fit(Packing& plan, Range rows) {
  std::vector<Packing::Piece> rests;
  for (uint64_t row = rows.first, used = 0; row < rows.end(); ++row) {
    const auto rest = static_cast<uint32_t>(plan.kept(row) % plan.length);
    join(plan, row, plan.kept(row) - rest, used);
    if (rest > 0) rests.push_back({row, plan.kept(row) - rest, rest});
  }
  std::ranges::sort(rests, {}, [](const auto& rest) { return std::pair(~rest.count, rest.row); });

  std::set<std::pair<uint64_t, uint64_t>> rooms;  // What is free, and in which pack.
  std::vector<uint64_t> pack_of;
  std::vector<uint64_t> ends;
  for (const Packing::Piece& rest : rests) {
    auto best = rooms.lower_bound({rest.count, 0});
    if (best == rooms.end()) {
      best = rooms.emplace(plan.length, ends.size()).first;
      ends.push_back(0);
    }
    auto room = rooms.extract(best);
    ++ends[pack_of.emplace_back(room.value().second)];
    room.value().first -= rest.count;
    if (room.value().first > 0) rooms.insert(std::move(room));
  }

  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), uint64_t{plan.pieces.size()});
  plan.pieces.resize(plan.pieces.size() + rests.size());
  for (size_t i = 0; i < rests.size(); ++i) plan.pieces[ends[pack_of[i]]++] = rests[i];
  plan.starts.insert(plan.starts.end(), ends.begin(), ends.end());
}

}  // namespace

Packing::Packing(std::vector<uint32_t> lengths_given, std::span<const uint64_t> blocks,
                 uint64_t length, bool split, std::optional<uint32_t> of_long)
    : length(length), split(split), of_long(of_long), lengths(std::move(lengths_given)) {
  const auto items_of = [&](uint64_t first, uint64_t end) {
    uint64_t items = 0;
    for (uint64_t row = first; row < end; ++row) items += kept(row);
    return items;
  };
  uint64_t left = items_of(0, lengths.size());
  pieces.reserve(lengths.size() + (left / length));
  starts.reserve(2 + (left / length * 65 / 64));
  const uint64_t enough =
      split ? 0 : std::clamp(kItemsInGroup, kFewestPacks * length, kPacksInGroup * length);

  uint64_t first = 0;
  uint64_t items = 0;
  uint64_t used = 0;
  for (size_t block = 1; block < blocks.size(); ++block) {
    const uint64_t end = blocks[block];
    items += items_of(blocks[block - 1], end);
    if (end < lengths.size() && std::min(items, left - items) < enough) continue;
    if (!split) fit(*this, {first, end - first});
    for (uint64_t row = first; split && row < end; ++row) join(*this, row, kept(row), used);
    if (end == lengths.size() && used > 0) starts.push_back(pieces.size());
    if (packs() > groups.back()) groups.push_back(packs());
    left -= std::exchange(items, 0);
    first = end;
  }
}

}  // namespace batchmill
