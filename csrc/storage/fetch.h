#pragma once

#include <atomic>
#include <cerrno>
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
// takes it from the queue and fills it. Dropping it withdraws it. Bytes that a disk cache has are
// mapped instead, and the client never hears of them. Safe to share between threads.
class Fetch : public std::enable_shared_from_this<Fetch> {
 public:
  // The extent is in whole grains, if its file has a shelf.
  explicit Fetch(Extent extent);

  uint64_t file_key() const { return file_key_; }
  uint64_t offset() const { return offset_; }
  uint64_t size() const { return size_; }
  uint64_t end() const { return offset_ + size_; }
  bool urgent() const { return urgent_; }

  // Queues it, unless that was done. Gives false if there is nothing to wait for; otherwise the
  // client's thread will call `then`. One that has no `then` is urgent, since a thread will wait.
  bool start(std::function<void()> then = {});

  // Checks the bytes of a disk cache, which takes time. If they are bad, it has yet to be started.
  void verify();

  // Verifies or starts it, waits until it has finished, and throws its error. Every so often it
  // calls `heed`, if there is one, which may throw to end the wait.
  void wait(const std::function<void()>& heed);

  bool succeeded() const { return succeeded_; }
  Bytes bytes() const { return bytes_; }  // Once it has succeeded.
  FetchCounts take_counts();              // Only the first caller gets them.

  // That of the disk cache's file, if its bytes are there. Should that be cut, they read as zeros.
  const Mapping* mapping() const { return is_hit_ ? &hit_.mapping() : nullptr; }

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
  Bytes bytes_;
  Shelf::Hit hit_;
  std::atomic<bool> is_hit_{false};
  std::once_flag verified_;

  mutable std::mutex mutex_;
  mutable std::condition_variable has_finished_;
  bool started_ = false;
  bool finished_ = false;
  std::exception_ptr error_;
  FetchCounts counts_;
  std::vector<std::function<void()>> followers_;
};

using FetchPtr = std::shared_ptr<Fetch>;

// What a task read from a disk cache may be wrong. Run again, it fetches those bytes.
struct CacheCut : IoError {
  CacheCut() : IoError(EIO, "the disk cache", ": a file was cut while it was read. Read again") {}
};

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
