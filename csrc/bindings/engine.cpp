#include <pybind11/stl.h>

#include "base/clock.h"
#include "base/fork.h"
#include "bindings/bindings.h"
#include "bindings/gil.h"
#include "bindings/handover.h"
#include "bindings/order.h"
#include "engine/reader.h"
#include "memory/pinned.h"

namespace batchmill {
namespace {

constexpr std::chrono::milliseconds kBetweenSignalChecks{20};
constexpr std::chrono::milliseconds kLongestCancel{200};
constexpr int64_t kFirstLongWaitNs = 1'000'000'000;

// A dropped reader that was still in a long task, or that a fork left in an unknown state. Its feed
// owns Python objects, so it must be freed by a Python thread and not by the last worker.
struct Straggler {
  std::shared_ptr<Feed> feed;
  std::shared_ptr<Reader> reader;
  uint64_t generation;
};

// Adds one to those that are kept, or with none takes them all. Nothing is freed under the lock.
std::vector<Straggler> exchange_stragglers(std::optional<Straggler> another) {
  static auto* const kept = new std::vector<Straggler>;
  const auto lock = lock_table(Table::kStragglers);
  if (!another) return std::exchange(*kept, {});
  kept->push_back(std::move(*another));
  return {};
}

void free_stopped_stragglers() {
  for (Straggler& straggler : exchange_stragglers(std::nullopt)) {
    const bool stopped = straggler.generation == process_generation() &&
                         straggler.reader->cancel(std::chrono::milliseconds(0));
    if (!stopped) exchange_stragglers(std::move(straggler));
  }
}

// A Reader for a Python consumer, which gives up the GIL only when it has to wait.
class Consumer {
 public:
  Consumer(std::shared_ptr<Feed> feed, Cursor cursor, const ReaderOptions& options,
           const std::vector<const Handover*>& handovers, py::object keys, py::object on_wait)
      : feed_(std::move(feed)),
        reader_(std::make_shared<Reader>(*feed_, std::move(cursor), options)),
        keys_(std::move(keys)),
        on_wait_(std::move(on_wait)) {
    for (const Handover* handover : handovers) handovers_.push_back(*handover);
    free_stopped_stragglers();
  }

  ~Consumer() {
    if (!cancel()) exchange_stragglers({{std::move(feed_), std::move(reader_), generation_}});
  }
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;

  py::object next() {
    if (forked()) {
      throw std::runtime_error(
          "this iterator was made before fork(), and its threads are gone; make a new one");
    }
    if (busy_.exchange(true)) {
      throw std::runtime_error("another thread is already waiting for this iterator's next batch");
    }
    const std::unique_ptr<Consumer, void (*)(Consumer*)> done(
        this, [](Consumer* self) { self->busy_ = false; });
    const int64_t asked = now_ns();
    if (!reader_->poll()) wait();
    auto [pool, batch] = reader_->take();
    py::object item = handovers_.at(pool).pack(std::move(batch));
    if (!keys_.is_none()) item = py::make_tuple(keys_[py::int_(pool)], item);

    const int64_t now = now_ns();
    if (next_ns_ == 0) first_batch_ns_ = now - asked;
    next_ns_ += now - asked;
    elapsed_ns_ += now - clock_ns_.exchange(now);
    return item;
  }

  void park() { reader_->park(); }

  // The time while it was parked lay between two epochs, and does not count.
  bool resume() {
    clock_ns_ = now_ns();
    return reader_->resume();
  }

  // Gives whether the reader has stopped. It waits only a moment, so that Ctrl-C is not held up.
  bool cancel() {
    if (forked()) return false;
    bool stopped = false;
    without_gil([&] { stopped = reader_->cancel(kLongestCancel); });
    return stopped;
  }

  py::dict stats() const {
    using namespace py::literals;
    const ReaderStats stats = forked() ? ReaderStats{} : reader_->stats();
    const FetchCounts& fetched = stats.loaded.fetched;
    const auto seconds = [](int64_t ns) { return static_cast<double>(ns) / 1e9; };
    return py::dict(
        "batches"_a = stats.batches, "rows"_a = stats.rows, "bytes"_a = stats.bytes,
        "blocks_decoded"_a = stats.loaded.blocks, "bytes_decoded"_a = stats.loaded.bytes,
        "decode_seconds"_a = seconds(stats.loaded.ns), "fill_seconds"_a = seconds(stats.fill_ns),
        "wait_seconds"_a = seconds(wait_ns_), "next_seconds"_a = seconds(next_ns_),
        "bytes_fetched"_a = fetched.bytes, "requests"_a = fetched.requests,
        "retries"_a = fetched.retries, "cache_hits"_a = fetched.cache_hits,
        "fetch_seconds"_a = seconds(fetched.ns), "first_batch_seconds"_a = seconds(first_batch_ns_),
        "elapsed_seconds"_a = seconds(elapsed_ns_));
  }

 private:
  bool forked() const { return generation_ != process_generation(); }

  void wait() {
    for (bool ready = false; !ready;) {
      const int64_t start = now_ns();
      without_gil([&] { ready = reader_->wait_for(kBetweenSignalChecks); });
      wait_ns_ += now_ns() - start;
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    }
    if (wait_ns_ < long_wait_ns_) return;
    long_wait_ns_ = 2 * wait_ns_;
    on_wait_(stats());
  }

  std::shared_ptr<Feed> feed_;
  std::shared_ptr<Reader> reader_;
  std::vector<Handover> handovers_;
  py::object keys_;
  py::object on_wait_;  // Given the figures whenever the time spent waiting has doubled.
  int64_t long_wait_ns_ = kFirstLongWaitNs;
  uint64_t generation_ = process_generation();
  // Any thread may ask for the figures, and there may be no GIL.
  std::atomic<int64_t> clock_ns_ = now_ns();
  std::atomic<int64_t> elapsed_ns_ = 0;
  std::atomic<int64_t> next_ns_ = 0;  // Inside `next`, waiting included.
  std::atomic<int64_t> first_batch_ns_ = 0;
  std::atomic<int64_t> wait_ns_ = 0;
  std::atomic<bool> busy_ = false;
};

}  // namespace

void bind_engine(py::module_& module) {
  module.def("lacked_pinned", &pinned::lacked);
  module.def("give_pinned", [](uintptr_t address, size_t size) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    pinned::give({reinterpret_cast<uint8_t*>(address), size, pinned::kShard});
  });

  py::class_<Feed, std::shared_ptr<Feed>>(module, "Feed")
      .def(py::init<std::vector<SourcePtr>, const OrderOptions&>())
      .def_property_readonly("order", &Feed::order);

  py::class_<Consumer>(module, "Reader")
      .def(py::init([](const std::shared_ptr<Feed>& feed, py::handle cursor,
                       const std::vector<const Handover*>& handovers, py::object keys,
                       size_t threads, std::optional<size_t> read_ahead, uint64_t batch_budget,
                       uint64_t cache_budget, py::object on_wait) {
             return std::make_unique<Consumer>(
                 feed, cursor_of(cursor, feed->order()),
                 ReaderOptions{threads, read_ahead, batch_budget, cache_budget,
                               cursor.attr("pinned").cast<bool>()},
                 handovers, std::move(keys), std::move(on_wait));
           }),
           py::arg("feed"), py::arg("cursor"), py::arg("handovers"), py::arg("keys"), py::kw_only(),
           py::arg("threads"), py::arg("read_ahead"), py::arg("batch_budget"),
           py::arg("cache_budget"), py::arg("on_wait"))
      .def("next", &Consumer::next)
      .def("park", &Consumer::park)
      .def("resume", &Consumer::resume)
      .def("cancel", &Consumer::cancel)
      .def("stats", &Consumer::stats);
}

}  // namespace batchmill
