#include "engine/feed.h"

namespace batchmill {
namespace {

Order make_order(const std::vector<SourcePtr>& pools, OrderOptions options) {
  std::vector<Layout> layouts;
  Needs everything(Needs::Detail::kBytes, options.shuffles_blocks());
  uint64_t mapped_bytes = 0;
  for (const SourcePtr& pool : pools) {
    const Range all{0, pool->size()};
    const Source::Traits traits = pool->traits();
    if (all.count == 0 || (!traits.compressed && !traits.remote && !options.window_given)) {
      layouts.push_back(Layout::plain(all.count, 0));  // Its blocks play no part in the order.
      continue;
    }
    layouts.emplace_back(pool->layout()).bounds.shrink_to_fit();
    layouts.back().remote = traits.remote;
    if (traits.compressed) {
      pool->needs({&all, 1}, everything);  // Pools may share blocks, which count once.
    } else {
      mapped_bytes += layouts.back().bytes;
    }
  }
  options.stored_bytes = everything.bytes() + mapped_bytes;
  return {std::move(layouts), std::move(options)};
}

}  // namespace

Feed::Feed(std::vector<SourcePtr> pools, const OrderOptions& options)
    : pools_(std::move(pools)), order_(make_order(pools_, options)) {
  for (const SourcePtr& pool : pools_) traits_ = traits_ | pool->traits();
}

std::shared_ptr<const Buffer> Feed::kept(uint64_t key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = kept_.find(key);
  return found == kept_.end() ? nullptr : found->second;
}

void Feed::offer(const Needs::Wanted& wanted, const std::shared_ptr<const Buffer>& decoded) {
  const std::scoped_lock lock(mutex_);
  // Blocks that are not compressed have no say in `fits`, so even then the room is limited.
  const uint64_t window = order_.options().window_bytes;
  const uint64_t room = order_.fits() ? window + (window / 4) : window / 4;
  if ((!order_.fits() && !wanted.is_side) || kept_bytes_ + decoded->size() > room) return;
  if (kept_.try_emplace(wanted.block.key(), decoded).second) kept_bytes_ += decoded->size();
}

}  // namespace batchmill
