#include "engine/reader.h"

#include <algorithm>
#include <stdexcept>
#include <system_error>

#include "engine/thread_pool.h"
#include "storage/bus_guard.h"

namespace batchmill {
namespace {

constexpr std::chrono::microseconds kLongestDoze{500};
constexpr size_t kStepsPerPlanning = 32;
// Far enough to see the next window coming. A planned step costs a few hundred bytes.
constexpr size_t kStepsToNextWindow = 16'384;

bool blocks_are_there(const PlannedStep& planned) {
  return std::all_of(planned.leases.begin(), planned.leases.end(),
                     [](const auto& lease) { return lease->missing == 0; });
}

void enter(Lease& lease, const Load& load) {
  lease.fetched = lease.fetched && load.fetched;
  if (load.wanted && load.decoded) lease.decoded[load.wanted->block.key()] = load.decoded.get();
}

// Those that the lease has by now.
Inputs::Decoded helpers_of(Block block, const Lease& lease) {
  std::vector<uint64_t> keys;
  block.store->add_helpers(block.index, keys);
  Inputs::Decoded helpers;
  for (const uint64_t key : keys) {
    if (const Buffer* const* const found = lease.decoded.find(key)) helpers[key] = *found;
  }
  return helpers;
}

bool has_windows(const Feed& feed) {
  return feed.traits().compressed || feed.traits().remote || feed.order().options().window_given;
}

}  // namespace

Reader::Reader(Feed& feed, Cursor cursor, const ReaderOptions& options)
    : feed_(feed),
      options_(options),
      block_budget_(feed.order().block_budget()),
      plan_ahead_(has_windows(feed) ? kStepsToNextWindow : kStepsPerPlanning),
      sizes_(feed, cursor, options.threads, options.read_ahead),
      disk_{.sweep = Sweep(feed, options.cache_budget)} {
  planner_ = std::make_unique<Planner>(feed, std::move(cursor));
}

bool Reader::calls_back(const Slot& slot) const {
  return slot.needs_caller ||
         (feed_.traits().calls_back && feed_.pool(slot.planned.step.pool).traits().calls_back);
}

uint64_t Reader::expected_bytes(const Slot& slot) const {
  return sizes_.bytes(slot.planned.step.pool, options_.batch_budget);
}

bool Reader::next_is_ready() const {
  if (ring_.empty()) return false;
  const Slot& next = ring_.front();
  return calls_back(next) ? !next.asking && blocks_are_there(next.planned)
                          : next.filled.has_value();
}

bool Reader::deliverable() const {
  return cancelled_ || failure_ || next_is_ready() || (ring_.empty() && planning_error_);
}

bool Reader::can_fill() const {
  if (claimed_ >= std::min(sizes_.depth(), ring_.size())) return false;
  const Slot& slot = ring_[claimed_];
  return !slot.asking && expected_bytes(slot) <= options_.batch_budget - batch_bytes_ &&
         blocks_are_there(slot.planned);
}

// The consumer fills these slots itself, so workers go on to those of the other pools.
void Reader::pass_over_callbacks() {
  while (claimed_ < std::min(sizes_.depth(), ring_.size()) && calls_back(ring_[claimed_]))
    ++claimed_;
}

// The oldest step is always admitted, so a tight budget slows the reader and never stops it.
bool Reader::admissible(const PlannedStep& planned) const {
  return planned.new_bytes == 0 || block_bytes_ + planned.new_bytes <= block_budget_ ||
         unfilled_ == 0;
}

bool Reader::can_plan() const {
  if (planning_ || planning_error_) return false;
  if (held_back_) return admissible(*held_back_);
  const bool far_enough = ring_.size() >= sizes_.depth() + plan_ahead_ ||
                          (ring_.size() > sizes_.depth() &&
                           ring_.back().planned.epoch > ring_.front().planned.epoch + 1);
  return !far_enough;
}

// Planning starts fetches, and a costly batch would hold those up for long.
bool Reader::can_help() const {
  return !offered_.empty() && !(feed_.traits().remote && can_plan() && loads_.empty());
}

// Waking the consumer costs both threads as much as making a small batch. So a dozing consumer is
// woken only when half the ring is claimed or no more can be, and then takes several batches.
bool Reader::should_wake_consumer() const {
  if (consumer_ == Consumer::kAway || !deliverable()) return false;
  return consumer_ == Consumer::kWaiting || !can_fill() || 2 * claimed_ >= sizes_.depth();
}

// Starts one worker at a time; each starts the next if it leaves work behind.
void Reader::dispatch() {
  if (cancelled_ || failure_ || worker_starting_ || workers_ >= options_.threads) return;
  if (offered_.empty() && !can_fill() && !can_plan() && loads_.empty() && !can_ask() &&
      !can_sweep()) {
    return;
  }
  const auto start = [self = shared_from_this()] {
    bus_guard::install();
    self->work();
  };
  thread_pool::submit(start, options_.threads);
  worker_starting_ = true;
  ++workers_;
}

void Reader::work() {
  Lock lock(mutex_);
  worker_starting_ = false;
  ++running_;
  const auto guarded = [&](const auto& action) {
    try {
      action();
    } catch (const std::exception&) {
      if (!lock) lock.lock();
      failure_ = std::current_exception();
    }
  };
  guarded([&] { run_tasks(lock); });
  --running_;
  --workers_;
  guarded([&] { dispatch(); });
  if (cancelled_ && running_ == 0) free_ring();
  if (cancelled_ || failure_) changed_.notify_all();
}

void Reader::run_tasks(Lock& lock) {
  while (!cancelled_ && !failure_) {
    if (can_ask()) {
      ask(lock);
    } else if (can_sweep() && (disk_.sweep_is_due || !can_fill())) {
      sweep(lock);
    } else if (can_help()) {
      help(*offered_.front(), lock);
    } else if (offered_.empty() && can_fill()) {
      Slot& slot = ring_[claimed_++];
      disk_.asked = std::max(disk_.asked, claimed_);
      slot.bytes = expected_bytes(slot);
      batch_bytes_ += slot.bytes;
      pass_over_callbacks();
      dispatch();
      fill(slot, lock);
    } else if (can_plan() &&
               (loads_.size() < 4 * options_.threads || ring_.size() < sizes_.depth())) {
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
}

void Reader::fill(Slot& slot, Lock& lock) {
  const size_t pool = slot.planned.step.pool;
  const Batch::Sizes expected = sizes_.columns(pool);
  const Setting told = setting();
  for (const auto& lease : slot.planned.leases) {
    if (std::exchange(lease->counted, true)) continue;
    for (const auto& load : lease->loads) slot.counts += std::exchange(load->counts, {});
  }

  lock.unlock();
  Filled filled = fill_batch(feed_, slot.planned, expected, told);
  if (!filled.needs_caller) slot.planned.leases.clear();
  lock.lock();
  slot.needs_caller = filled.needs_caller;
  if (slot.needs_caller) return;

  if (!filled.error) {
    const uint64_t unused = slot.bytes - std::min(slot.bytes, sizes_.learn(pool, filled));
    slot.bytes -= unused;
    batch_bytes_ -= unused;
  }
  pass_over_callbacks();
  note(filled);
  disk_.sweep_is_due = true;
  slot.filled = std::move(filled);
  --unfilled_;
}

void Reader::spread(size_t count, const std::function<void(size_t)>& piece) {
  Lock lock(mutex_);
  Pieces pieces{piece, count};
  offered_.push_back(&pieces);
  while (pieces.taken < count) help(pieces, lock);
  pieces.all_finished.wait(lock, [&] { return pieces.finished == count; });
}

void Reader::help(Pieces& pieces, Lock& lock) {
  const size_t number = pieces.taken++;
  if (pieces.taken == pieces.count) std::erase(offered_, &pieces);
  try {
    dispatch();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // No thread could be started, so those that run will take all the pieces.
  }
  lock.unlock();
  pieces.run(number);
  lock.lock();
  if (++pieces.finished == pieces.count) pieces.all_finished.notify_one();
}

void Reader::plan(Lock& lock) {
  planning_ = true;
  std::vector<PlannedStep> steps;
  std::exception_ptr error;
  if (held_back_) {
    steps.push_back(*std::exchange(held_back_, std::nullopt));
    const PlannedStep& forced = steps.back();
    while (block_bytes_ + forced.new_bytes > block_budget_ &&
           planner_->evict_other_than(forced.step.pool)) {
    }
  } else {
    dispatch();
    lock.unlock();
    try {
      // It stops at the first step that needs new blocks, so only that one may have to wait.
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
        block_bytes_ + steps.back().new_bytes > block_budget_) {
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
        load->account = &block_bytes_;
        block_bytes_ += load->size;
        if (!load->done) start(load);
      }
      if (load->done) {
        enter(*lease, *load);
      } else {
        load->waiting.push_back(lease);
        ++lease->missing;
      }
    }
  }
  ring_.emplace_back().planned = std::move(planned);
  ++unfilled_;
  pass_over_callbacks();
}

void Reader::start(const std::shared_ptr<Load>& load) {
  for (const FetchPtr& fetch : load->fetches.all()) {
    const auto then = [reader = weak_from_this(), weak = std::weak_ptr(load)] {
      if (const auto self = reader.lock()) self->arrived(weak);
    };
    if (fetch->start(then)) ++load->fetches_missing;
  }
  if (load->fetches_missing == 0) loads_.push_back(load);
}

// Called on the client's thread, without the lock.
void Reader::arrived(const std::weak_ptr<Load>& weak) {
  const Lock lock(mutex_);
  auto load = weak.lock();
  if (!load || --load->fetches_missing > 0 || cancelled_) return;
  try {
    loads_.push_back(std::move(load));
    dispatch();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

Setting Reader::setting() {
  return {disk_.cold_for > 0,
          [this] {
            if (cancelled_) throw std::runtime_error("the reader was cancelled");
          },
          [this](size_t count, const auto& piece) { spread(count, piece); }, options_.pinned,
          calling_back_ == std::this_thread::get_id()};
}

void Reader::load(Lock& lock) {
  const std::shared_ptr<Load> load = std::move(loads_.front());
  loads_.pop_front();
  dispatch();

  const Setting told = setting();
  const auto holder = load->waiting.empty() ? nullptr : load->waiting.front().lock();
  const Inputs::Decoded helpers =
      holder && load->wanted ? helpers_of(load->wanted->block, *holder) : Inputs::Decoded();
  lock.unlock();
  Loaded loaded = run_load(feed_, *load, helpers, told);
  load->fetches = {};
  lock.lock();
  note(loaded);
  load->fetched = loaded.fetched;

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

void Reader::fill_here(Lock& lock) {
  ++running_;
  calling_back_ = std::this_thread::get_id();
  disk_.asked = std::max<size_t>(disk_.asked, 1);
  try {
    fill(ring_.front(), lock);
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
  calling_back_ = {};
  --running_;
  changed_.notify_all();
}

Reader::Delivery Reader::take() {
  Lock lock(mutex_);
  if (!cancelled_ && next_is_ready() && calls_back(ring_.front())) fill_here(lock);
  if (cancelled_) throw std::runtime_error("the reader was cancelled");
  if (ring_.empty() || !ring_.front().filled)
    std::rethrow_exception(failure_ ? failure_ : planning_error_);
  Slot slot = std::move(ring_.front());
  ring_.pop_front();
  --claimed_;
  --disk_.asked;
  disk_.asked_bytes -= slot.asked_bytes;
  batch_bytes_ -= slot.bytes;
  pass_over_callbacks();
  // Waking a worker is a system call, so it waits until half of the ring is free.
  try {
    if (claimed_ <= sizes_.depth() / 2 || calls_back(slot)) dispatch();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // No thread could be started. This batch must not be lost; `poll` will try again, and raise.
  }

  Filled& filled = slot.filled.value();
  if (filled.error) std::rethrow_exception(filled.error);
  ++stats_.batches;
  stats_.rows += filled.batch.rows();
  stats_.bytes += filled.batch.bytes();
  stats_.loaded += slot.counts;
  stats_.loaded += filled.counts;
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
  free_ring();
  return true;
}

void Reader::free_ring() {
  ring_.clear();
  loads_.clear();
  held_back_.reset();
  planner_.reset();
}

void Reader::park() {
  const Lock lock(mutex_);
  thread_pool::submit_later([weak = weak_from_this(), parking = ++parkings_] {
    const auto self = weak.lock();
    if (!self) return;
    const Lock later(self->mutex_);
    if (self->parkings_ != parking) return;
    self->cancelled_ = true;
    if (self->running_ == 0) self->free_ring();  // Otherwise the last worker does.
  });
}

bool Reader::resume() {
  const Lock lock(mutex_);
  ++parkings_;
  return !cancelled_;
}

ReaderStats Reader::stats() const {
  const Lock lock(mutex_);
  return stats_;
}

}  // namespace batchmill
