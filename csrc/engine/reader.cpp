#include "engine/reader.h"

#include <algorithm>
#include <stdexcept>
#include <system_error>

#include "engine/thread_pool.h"

namespace batchmill {
namespace {

constexpr uint64_t kReadAheadBytes = uint64_t{32} << 20;
constexpr size_t kReadAheadBatches = 32;
constexpr std::chrono::microseconds kLongestDoze{500};
constexpr size_t kStepsPerPlanning = 32;
// Far enough to see the next window coming. A planned step costs a few hundred bytes.
constexpr size_t kStepsToNextWindow = 16'384;

bool blocks_are_there(const PlannedStep& planned) {
  return std::all_of(planned.leases.begin(), planned.leases.end(),
                     [](const auto& lease) { return lease->missing == 0; });
}

void enter(Lease& lease, const Load& load) {
  if (load.wanted && load.decoded)
    lease.decoded.insert(load.wanted->block.key(), load.decoded.get());
}

bool has_windows(const Feed& feed) {
  return feed.traits().compressed || feed.order().options().window_given;
}

}  // namespace

Reader::Reader(Feed& feed, Cursor cursor, size_t threads, std::optional<size_t> read_ahead)
    : feed_(feed),
      threads_(threads),
      read_ahead_(read_ahead),
      memory_limit_(feed.order().memory_limit()),
      plan_ahead_(has_windows(feed) ? kStepsToNextWindow : kStepsPerPlanning),
      planner_(std::make_unique<Planner>(feed, std::move(cursor))),
      expected_(feed.order().pools()),
      depth_(read_ahead.value_or(threads + 1)) {}

bool Reader::deliverable() const {
  if (cancelled_) return true;
  if (ring_.empty()) return planning_error_ != nullptr;
  return feed_.traits().calls_back ? blocks_are_there(ring_.front().planned)
                                   : ring_.front().filled.has_value();
}

bool Reader::can_fill() const {
  return !feed_.traits().calls_back && claimed_ < std::min(depth_, ring_.size()) &&
         blocks_are_there(ring_[claimed_].planned);
}

// The oldest step is always admitted, so a tight budget slows the reader and never stops it.
bool Reader::admissible(const PlannedStep& planned) const {
  return planned.new_bytes == 0 || memory_ + planned.new_bytes <= memory_limit_ || unfilled_ == 0;
}

bool Reader::can_plan() const {
  if (planning_ || planning_error_) return false;
  if (held_back_) return admissible(*held_back_);
  const bool far_enough =
      ring_.size() >= depth_ + plan_ahead_ ||
      (ring_.size() > depth_ && ring_.back().planned.epoch > ring_.front().planned.epoch + 1);
  return !far_enough;
}

// Waking the consumer costs both threads as much as making a small batch. So for a moment it sleeps
// on while more are coming, and then takes several at once.
bool Reader::should_wake_consumer() const {
  if (consumer_ == Consumer::kAway || !deliverable()) return false;
  return consumer_ == Consumer::kWaiting || !can_fill() || 2 * claimed_ >= depth_;
}

// Starts one worker at a time; each starts the next if it leaves work behind.
void Reader::dispatch() {
  if (cancelled_ || worker_starting_ || workers_ >= threads_) return;
  if (!can_fill() && !can_plan() && loads_.empty()) return;
  thread_pool::submit([self = shared_from_this()] { self->work(); }, threads_);
  worker_starting_ = true;
  ++workers_;
}

void Reader::work() {
  Lock lock(mutex_);
  worker_starting_ = false;
  ++running_;
  while (!cancelled_) {
    if (can_fill()) {
      Slot& slot = ring_[claimed_++];
      dispatch();
      fill(slot, lock);
    } else if (can_plan() && (loads_.size() < 4 * threads_ || ring_.size() < depth_)) {
      plan(lock);
    } else if (!loads_.empty()) {
      load(lock);
    } else {
      break;
    }
    if (should_wake_consumer()) {
      consumer_ = Consumer::kAway;
      lock.unlock();
      changed_.notify_all();
      lock.lock();
    }
    if (thread_pool::has_waiting_tasks()) break;  // Other readers get their turn.
  }
  --running_;
  --workers_;
  dispatch();
  if (cancelled_) changed_.notify_all();
}

void Reader::fill(Slot& slot, Lock& lock) {
  const size_t pool = slot.planned.step.pool;
  const Batch::Sizes expected = expected_[pool];
  const bool from_disk = from_disk_;
  for (const auto& lease : slot.planned.leases) {
    if (std::exchange(lease->counted, true)) continue;
    for (const auto& load : lease->loads) slot.counts += std::exchange(load->counts, {});
  }

  lock.unlock();
  Filled filled = fill_batch(feed_.pool(pool), slot.planned, expected, from_disk);
  slot.planned.leases.clear();
  lock.lock();

  if (!filled.error) {
    expected_[pool] = filled.batch.sizes();
    const size_t affordable = kReadAheadBytes / (filled.batch.bytes() + 1);
    depth_ = read_ahead_.value_or(
        std::clamp(affordable, threads_ + 1, std::max(kReadAheadBatches, 4 * threads_)));
  }
  from_disk_ = filled.waited_for_disk;
  slot.filled = std::move(filled);
  --unfilled_;
}

void Reader::plan(Lock& lock) {
  planning_ = true;
  std::vector<PlannedStep> steps;
  std::exception_ptr error;
  if (held_back_) {
    steps.push_back(*std::exchange(held_back_, std::nullopt));
    const PlannedStep& forced = steps.back();
    while (memory_ + forced.new_bytes > memory_limit_ &&
           planner_->evict_other_than(forced.step.pool)) {
    }
  } else {
    dispatch();
    lock.unlock();
    try {
      // Only the last of these steps can need more memory.
      while (steps.size() < kStepsPerPlanning && (steps.empty() || steps.back().new_bytes == 0)) {
        auto planned = planner_->next();
        if (!planned) throw std::out_of_range("the reader has no more batches");
        steps.push_back(std::move(*planned));
      }
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    lock.lock();
    if (!steps.empty() && steps.back().new_bytes > 0 &&
        memory_ + steps.back().new_bytes > memory_limit_) {
      held_back_ = std::move(steps.back());
      steps.pop_back();
    }
  }
  for (PlannedStep& planned : steps) admit(std::move(planned));
  planning_error_ = error;
  planning_ = false;
}

void Reader::admit(PlannedStep planned) {
  for (const auto& lease : planned.leases) {
    if (std::exchange(lease->admitted, true)) continue;
    for (const auto& load : lease->loads) {
      if (load->account == nullptr) {
        load->account = &memory_;
        memory_ += load->size;
        if (!load->done) loads_.push_back(load);
      }
      if (load->done) {
        enter(*lease, *load);
      } else {
        load->waiting.push_back(lease);
        ++lease->missing;
      }
    }
  }
  ring_.push_back({std::move(planned), {}, std::nullopt});
  ++unfilled_;
}

void Reader::load(Lock& lock) {
  const std::shared_ptr<Load> load = std::move(loads_.front());
  loads_.pop_front();
  dispatch();

  lock.unlock();
  Loaded loaded = run_load(feed_, *load);
  lock.lock();

  load->decoded = std::move(loaded.decoded);
  load->counts = loaded.counts;
  load->done = true;
  for (const auto& waiting : std::exchange(load->waiting, {})) {
    if (const auto lease = waiting.lock()) {
      enter(*lease, *load);
      --lease->missing;
    }
  }
}

bool Reader::poll() {
  const Lock lock(mutex_);
  if (deliverable()) return true;
  dispatch();
  return false;
}

bool Reader::wait_for(std::chrono::milliseconds timeout) {
  Lock lock(mutex_);
  const auto wait = [&](Consumer as, auto time) {
    const bool ready = changed_.wait_for(lock, time, [&] {
      consumer_ = as;
      return deliverable();
    });
    consumer_ = Consumer::kAway;
    return ready;
  };
  return (stats_.batches > 0 && wait(Consumer::kDozing, kLongestDoze)) ||
         wait(Consumer::kWaiting, timeout);
}

Reader::Delivery Reader::take() {
  Lock lock(mutex_);
  if (feed_.traits().calls_back && !cancelled_ && !ring_.empty()) {
    ++running_;
    calling_back_ = std::this_thread::get_id();
    fill(ring_[claimed_++], lock);
    calling_back_ = {};
    --running_;
    changed_.notify_all();
  }
  if (cancelled_) throw std::runtime_error("the reader was cancelled");
  if (ring_.empty()) std::rethrow_exception(planning_error_);
  Slot slot = std::move(ring_.front());
  ring_.pop_front();
  --claimed_;
  // Waking a worker is a system call, so it waits until half of the ring is free.
  try {
    if (claimed_ <= depth_ / 2) dispatch();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // No thread could be started. This batch must not be lost; `poll` will try again, and raise.
  }

  Filled& filled = slot.filled.value();
  if (filled.error) std::rethrow_exception(filled.error);
  ++stats_.batches;
  stats_.rows += filled.batch.rows();
  stats_.bytes += filled.batch.bytes();
  stats_.decoded += slot.counts;
  stats_.decoded += filled.decoded_on_the_spot;
  stats_.fill_ns += filled.ns;
  return {slot.planned.step.pool, std::move(filled.batch)};
}

bool Reader::cancel(std::chrono::milliseconds patience) {
  Lock lock(mutex_);
  cancelled_ = true;
  changed_.notify_all();
  if (calling_back_ == std::this_thread::get_id() ||
      !changed_.wait_for(lock, patience, [&] { return running_ == 0; })) {
    return false;
  }
  ring_.clear();
  loads_.clear();
  held_back_.reset();
  planner_.reset();
  return true;
}

ReaderStats Reader::stats() const {
  const Lock lock(mutex_);
  return stats_;
}

}  // namespace batchmill
