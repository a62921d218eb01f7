#include <doctest/doctest.h>
#include <poll.h>

#include <random>
#include <semaphore>
#include <set>
#include <thread>

#include "engine/reader.h"
#include "records/custom/framings.h"
#include "records/record_source.h"

namespace batchmill {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kRows = 1200;
constexpr uint64_t kRowSize = 4096;
constexpr uint64_t kBatch = 30;

// Stands for the Python client. It finishes fetches out of order, and fails some that nobody waits
// for. Each row of the object begins with its own offset.
class Client {
 public:
  Client() : thread_([this] { serve(); }) { opened_.acquire(); }
  ~Client() {
    stopping_ = true;
    thread_.join();
  }

 private:
  void serve() {
    static const int bell = fetch_queue::open([](const auto& sleep) { sleep(); });
    opened_.release();
    std::mt19937 random(0);
    while (!stopping_) {
      pollfd wanted{bell, POLLIN, 0};
      poll(&wanted, 1, 5);
      std::vector<FetchPtr> fetches = fetch_queue::take();
      std::ranges::shuffle(fetches, random);
      for (const FetchPtr& fetch : fetches) {
        for (uint64_t at = 0; at < fetch->size(); at += kRowSize) {
          store(fetch->buffer()->data() + at, fetch->offset() + at);
        }
        const bool fails = !fetch->urgent() && random() % 4 == 0;
        fetch->finish({}, fails ? std::make_exception_ptr(IoError(EIO, "url")) : nullptr);
      }
    }
  }

  std::atomic<bool> stopping_ = false;
  std::binary_semaphore opened_{0};
  std::thread thread_;
};

SourcePtr remote_rows() {
  const auto file = std::make_shared<File>("url", kRows * kRowSize, nullptr);
  const auto index = std::make_shared<RecordIndex>(Span{0, kRowSize}, kRows);
  const FramingPtr framing = fixed_size_framing(kRowSize, 0, false);
  const auto records = std::make_shared<RecordFile>(file, index, framing->margins());
  return std::make_shared<RecordSource>(std::vector{records}, framing,
                                        std::make_shared<RawParser>());
}

TEST_CASE("an epoch is whole while fetches finish out of order or fail, and ends at any step") {
  const Client client;
  for (const bool shuffle : {false, true}) {
    OrderOptions options;
    options.shuffle = shuffle;
    options.window_bytes = 2 << 20;
    Feed feed({remote_rows()}, options);
    for (const uint64_t steps : {uint64_t{1}, uint64_t{7}, kRows / kBatch}) {
      const auto reader = std::make_shared<Reader>(feed, Cursor{0, {}, {1, {kBatch}}, 0, 0, 1},
                                                   ReaderOptions{4, std::nullopt});
      std::set<uint64_t> rows;
      for (uint64_t step = 0; step < steps; ++step) {
        REQUIRE((reader->poll() || reader->wait_for(20s)));
        Batch batch = reader->take().batch;
        for (uint64_t i = 0; i < kBatch; ++i) {
          rows.insert(load<uint64_t>(batch.columns()[0].values.data() + (i * kRowSize)) / kRowSize);
        }
      }
      CHECK(rows.size() == steps * kBatch);
      CHECK(*rows.rbegin() < (shuffle ? kRows : steps * kBatch));
      REQUIRE(reader->cancel(20s));
    }
  }
}

}  // namespace
}  // namespace batchmill
