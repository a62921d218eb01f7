#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "memory/buffer.h"
#include "storage/file.h"

namespace batchmill {

// What getting bytes from storage has cost.
struct FetchCounts {
  uint64_t bytes = 0;
  uint64_t requests = 0;
  uint64_t retries = 0;
  uint64_t cache_hits = 0;
  int64_t ns = 0;

  void operator+=(const FetchCounts& more) {
    bytes += more.bytes;
    requests += more.requests;
    retries += more.retries;
    cache_hits += more.cache_hits;
    ns += more.ns;
  }
};

// Bytes of a remote file on their way to memory. The core only queues it; the process's one client
// takes it from the queue and fills it. Dropping it withdraws it. Safe to share between threads.
class Fetch : public std::enable_shared_from_this<Fetch> {
 public:
  explicit Fetch(Extent extent)
      : file_key_(extent.file->key()), offset_(extent.offset), size_(extent.size) {}

  uint64_t file_key() const { return file_key_; }
  uint64_t offset() const { return offset_; }
  uint64_t size() const { return size_; }
  uint64_t end() const { return offset_ + size_; }
  bool urgent() const { return urgent_; }

  // Queues it, unless that was done. Gives false if it has finished; otherwise the client's thread
  // will call `then`. One that has no `then` is urgent, since a thread will wait for it.
  bool start(std::function<void()> then = {});

  // Waits until it has finished, and throws its error. Every so often it calls `heed`, if there is
  // one, which may throw to end the wait.
  void wait(const std::function<void()>& heed) const;

  bool succeeded() const { return succeeded_; }
  Bytes bytes() const { return buffer_->bytes(); }  // Once it has succeeded.
  FetchCounts take_counts();                        // Only the first caller gets them.

  // For the client.
  std::shared_ptr<Buffer> buffer();
  void finish(const FetchCounts& counts, std::exception_ptr error);

 private:
  const uint64_t file_key_;
  const uint64_t offset_;
  const uint64_t size_;
  std::atomic<bool> urgent_{false};
  std::atomic<bool> succeeded_{false};
  std::shared_ptr<Buffer> buffer_;

  mutable std::mutex mutex_;
  mutable std::condition_variable has_finished_;
  bool started_ = false;
  bool finished_ = false;
  std::exception_ptr error_;
  FetchCounts counts_;
  std::vector<std::function<void()>> followers_;
};

using FetchPtr = std::shared_ptr<Fetch>;

// The client's end. It lives in one process, and in a forked child `Fetch::start` throws.
namespace fetch_queue {

// Runs a short sleep on behalf of a thread that waits for a fetch. The client runs Python, so this
// is where such a thread lets go of the GIL.
using Sleeper = void (*)(const std::function<void()>& sleep);

// Gives a descriptor that turns readable when there are fetches to take.
int open(Sleeper sleeper);

std::vector<FetchPtr> take();

inline constexpr const char* kForked =
    "remote data cannot be read in a process that was forked after its parent had opened some. "
    "Start it with \"spawn\" (for a DataLoader, multiprocessing_context=\"spawn\", or better no "
    "workers at all)";

}  // namespace fetch_queue
}  // namespace batchmill
