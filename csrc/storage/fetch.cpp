#include "storage/fetch.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>

#include "base/error.h"
#include "base/fork.h"

namespace batchmill {
namespace {

constexpr std::chrono::milliseconds kBetweenHeeds{20};

// Guarded by Table::kFetches, and never destroyed.
struct Queue {
  std::vector<std::weak_ptr<Fetch>> waiting;
  std::array<int, 2> bell{-1, -1};  // A pipe, which holds a byte while fetches wait.
  std::atomic<uint64_t> generation = 0;
  std::atomic<fetch_queue::Sleeper> sleeper{nullptr};
};

Queue& queue() {
  static auto* const instance = new Queue;
  return *instance;
}

bool has_client() {
  return queue().sleeper != nullptr && queue().generation == process_generation();
}

void enqueue(std::weak_ptr<Fetch> fetch) {
  const auto lock = lock_table(Table::kFetches);
  if (!has_client()) throw std::runtime_error(fetch_queue::kForked);
  if (queue().waiting.empty() && write(queue().bell[1], "", 1) != 1) throw IoError(errno, "a pipe");
  queue().waiting.push_back(std::move(fetch));
}

}  // namespace

Fetch::Fetch(Extent extent)
    : file_key_(extent.file->key()), offset_(extent.offset), size_(extent.size) {
  if (extent.file->shelf() != nullptr && has_client()) {
    hit_ = extent.file->shelf()->find(offset_, size_);
    is_hit_ = static_cast<bool>(hit_);
  }
}

void Fetch::verify() {
  if (!is_hit_) return;
  std::call_once(verified_, [&] {
    is_hit_ = hit_.verify();
    if (is_hit_) finish({.cache_hits = 1}, nullptr);
  });
}

bool Fetch::start(std::function<void()> then) {
  const std::scoped_lock lock(mutex_);
  if (finished_ || is_hit_) return false;
  if (!started_) {
    urgent_ = !then;
    enqueue(weak_from_this());
    started_ = true;
  }
  if (then) followers_.push_back(std::move(then));
  return true;
}

void Fetch::wait(const std::function<void()>& heed) {
  verify();
  start();
  std::unique_lock lock(mutex_);
  while (!finished_) {
    lock.unlock();
    if (heed) heed();
    queue().sleeper.load()([&] {
      std::unique_lock asleep(mutex_);
      has_finished_.wait_for(asleep, kBetweenHeeds, [&] { return finished_; });
    });
    lock.lock();
  }
  if (error_) std::rethrow_exception(error_);
}

FetchCounts Fetch::take_counts() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(counts_, {});
}

std::shared_ptr<Buffer> Fetch::buffer() {
  if (!buffer_) buffer_ = std::make_shared<Buffer>(size_);
  return buffer_;
}

void Fetch::finish(const FetchCounts& counts, std::exception_ptr error) {
  std::unique_lock lock(mutex_);
  counts_ = counts;
  error_ = std::move(error);
  if (!error_) bytes_ = is_hit_ ? hit_.bytes() : buffer_->bytes();
  finished_ = true;
  succeeded_ = !error_;
  const auto followers = std::exchange(followers_, {});
  lock.unlock();
  has_finished_.notify_all();
  for (const auto& then : followers) then();
}

int fetch_queue::open(Sleeper sleeper) {
  const uint64_t generation = process_generation();
  const auto lock = lock_table(Table::kFetches);
  if (pipe(queue().bell.data()) != 0) throw IoError(errno, "a pipe");
  for (const int end : queue().bell) fcntl(end, F_SETFD, FD_CLOEXEC);
  queue().generation = generation;
  queue().sleeper = sleeper;
  return queue().bell[0];
}

std::vector<FetchPtr> fetch_queue::take() {
  auto lock = lock_table(Table::kFetches);
  char rung = 0;
  if (queue().waiting.empty() || read(queue().bell[0], &rung, 1) != 1) return {};
  const auto waiting = std::exchange(queue().waiting, {});
  lock.unlock();
  std::vector<FetchPtr> fetches;
  for (const auto& weak : waiting) {
    if (FetchPtr fetch = weak.lock()) fetches.push_back(std::move(fetch));
  }
  return fetches;
}

}  // namespace batchmill
