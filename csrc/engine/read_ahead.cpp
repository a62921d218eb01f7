#include "engine/read_ahead.h"

#include <algorithm>
#include <numeric>

#include "order/random.h"
#include "storage/disk_meter.h"

namespace batchmill {
namespace {

constexpr size_t kProbes = 16;
constexpr uint64_t kProbeBytes = 128 << 10;
constexpr uint64_t kSweepPiece = 32 << 20;

}  // namespace

Asked read_ahead(const Source& source, Rows rows, bool cold) {
  Asked asked;
  DiskMeter disk(true);
  try {
    Needs needs(Needs::Detail::kExtents);
    source.needs(cold ? rows : rows.first(std::min(rows.size(), kProbes)), needs);
    std::vector<Extent> extents = needs.extents();
    for (const Needs::Wanted& wanted : needs.blocks()) wanted.block.add_stored(extents);
    if (!cold) extents.resize(std::min(extents.size(), kProbes));
    for (const auto& [file, offset, size] : extents) {
      file->read_ahead(offset, cold ? size : std::min(size, kProbeBytes));
      asked.bytes += size;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The batch that needs those bytes will fail the same way.
  }
  asked.went_to_disk = disk.read(asked.counts.fetched);
  if (cold) return asked;
  if (!asked.went_to_disk) return {};
  Asked all = read_ahead(source, rows, true);
  all.counts += asked.counts;
  all.went_to_disk = true;
  return all;
}

void Sweep::measure() {
  const Order& order = feed_.order();
  for (size_t pool = 0; pool < order.pools(); ++pool) {
    const bool is_uniform = order.mixing(pool).shuffle && order.mixing(pool).load_bytes == 0;
    bytes_.push_back(is_uniform ? feed_.pool(pool).layout().bytes : 0);
  }
  if (std::reduce(bytes_.begin(), bytes_.end()) > budget_) pool_ = order.pools();
}

Asked Sweep::advance() {
  try {
    if (bytes_.empty()) measure();
  } catch (const std::bad_alloc&) {
    pool_ = feed_.order().pools();
  }
  Asked total;
  while (!finished() && total.bytes < kSweepPiece) {
    const Source& source = feed_.pool(pool_);
    if (bytes_[pool_] == 0 || row_ == source.size()) {
      ++pool_;
      row_ = 0;
      continue;
    }
    const uint64_t piece = std::min(kSweepPiece, bytes_[pool_]);
    const uint64_t count = scaled(source.size(), piece, bytes_[pool_]) + 1;
    const Range rows{row_, std::min(count, source.size() - row_)};
    const Asked asked = read_ahead(source, {&rows, 1}, true);
    row_ = rows.end();
    total.counts += asked.counts;
    total.went_to_disk = total.went_to_disk || asked.went_to_disk;
    total.bytes += piece;
  }
  return total;
}

}  // namespace batchmill
