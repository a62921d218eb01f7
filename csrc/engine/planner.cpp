#include "engine/planner.h"

#include <algorithm>

namespace batchmill {

namespace {

// Blocks that lie side by side come in one request.
void share_fetches(const std::vector<Load*>& loads) {
  std::vector<Extent> extents;
  std::vector<size_t> bounds{0};
  for (const Load* load : loads) {
    load->wanted.value().block.add_stored(extents);
    bounds.push_back(extents.size());
  }
  const Fetches all(extents);
  for (size_t i = 0; i < loads.size(); ++i) {
    loads[i]->fetches = all.part(std::span(extents).first(bounds[i + 1]).subspan(bounds[i]));
  }
}

}  // namespace

Planner::Planner(const Feed& feed, Cursor cursor) : feed_(feed), cursor_(std::move(cursor)) {}

std::optional<Step> Planner::next_own_step() {
  // The end of this epoch and all of the next may both be without a step of ours.
  for (int epochs_begun = 0; epochs_begun < 2 || step_ < epoch_->steps();) {
    if (!epoch_ || step_ >= epoch_->steps()) {
      if (epoch_) {
        if (!cursor_.goes_on) break;
        ++cursor_.epoch;
        cursor_.earlier = epoch_->carried(0);
        cursor_.history.clear();
        cursor_.start %= cursor_.stride;
      }
      epoch_.emplace(feed_.order(), cursor_);
      step_ = cursor_.start;
      epoch_->seek(step_);
      ++epochs_begun;
      continue;
    }
    Step step = epoch_->next();
    if ((step_++ - cursor_.start) % cursor_.stride == 0) return step;
    if (step.pool_ends) current_.erase(step.pool);
  }
  return std::nullopt;
}

std::optional<PlannedStep> Planner::next() {
  std::optional<Step> step = next_own_step();
  if (!step) return std::nullopt;
  PlannedStep planned{.step = std::move(*step), .epoch = cursor_.epoch, .leases = {}};
  const Step& at = planned.step;

  const Range loads = at.pass->loads(at.in_pass);
  const bool holds_all = feed_.order().fits() && !feed_.traits().remote;
  uint64_t room = holds_all ? UINT64_MAX : feed_.order().step_budget();
  for (uint64_t load = loads.first; load < loads.end() && planned.prepared; ++load) {
    std::shared_ptr<Lease>& lease = current_[at.pool];
    if (!lease || lease->pass != at.pass || lease->number != load ||
        (!lease->whole && lease->room < room)) {
      lease = make_lease(at, load, room, planned.new_bytes);
    }
    planned.leases.push_back(lease);
    planned.prepared = lease->whole;
    room -= std::min(room, lease->bytes);
  }
  if (at.pool_ends) current_.erase(at.pool);
  return planned;
}

std::shared_ptr<Lease> Planner::make_lease(const Step& step, uint64_t load, uint64_t room,
                                           uint64_t& new_bytes) {
  const bool remote = feed_.pool(step.pool).traits().remote;
  Needs needs(remote ? Needs::Detail::kExtents : Needs::Detail::kBlocks,
              feed_.order().options().shuffles_blocks());
  feed_.pool(step.pool).needs(step.pass->rows_of_load(load), needs);
  if (loads_.size() >= sweep_at_) {
    std::erase_if(loads_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = (2 * loads_.size()) + 1024;
  }

  auto lease = std::make_shared<Lease>();
  lease->pass = step.pass;
  lease->number = load;
  lease->room = room;
  std::vector<Load*> to_fetch;
  for (const Needs::Wanted& wanted : needs.blocks()) {
    const uint64_t size = wanted.block.size();
    if (lease->bytes > 0 && lease->bytes + size > room) {
      lease->whole = false;
      break;
    }
    std::weak_ptr<Load>& known = loads_[wanted.block.key()];
    auto shared = known.lock();
    if (!shared) {
      known = shared = std::make_shared<Load>();
      shared->wanted = wanted;
      shared->size = size;
      shared->decoded = feed_.kept(wanted.block.key());
      shared->done = shared->decoded != nullptr;
      if (remote && !shared->done) to_fetch.push_back(shared.get());
      new_bytes += size;
    }
    lease->loads.push_back(std::move(shared));
    lease->bytes += size;
  }
  share_fetches(to_fetch);

  Fetches fetches(needs.extents());
  const uint64_t size = fetches.bytes();
  if (size > 0 && lease->bytes + size > room) {
    lease->whole = false;
  } else if (size > 0) {
    Load& fetching = *lease->loads.emplace_back(std::make_shared<Load>());
    lease->fetches = fetching.fetches = std::move(fetches);
    fetching.size = size;
    lease->bytes += size;
    new_bytes += size;
  }
  return lease;
}

// It always picks the pool with the highest number. Evicting the least recent would, under a round
// robin, evict each pool just before its turn.
bool Planner::evict_other_than(size_t pool) {
  const auto other = std::find_if(current_.rbegin(), current_.rend(),
                                  [&](const auto& entry) { return entry.first != pool; });
  if (other == current_.rend()) return false;
  current_.erase(std::next(other).base());
  return true;
}

}  // namespace batchmill
