#include <doctest/doctest.h>

#include <future>
#include <numeric>
#include <random>
#include <thread>

#include "engine/reader.h"
#include "numbered_rows.h"

namespace batchmill {
namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<uint64_t>;

constexpr uint64_t kBlocks = 60;
constexpr uint64_t kRows = kBlocks * NumberedRows::kBlockRows;
constexpr uint64_t kBatch = 10;
constexpr uint64_t kSteps = kRows / kBatch;
constexpr auto kThreadCounts = std::to_array<size_t>({1, 2, 8});

// Relaxed, so that a test's counting does not order the threads and hide their races.
class Count {
 public:
  void add() { value_.fetch_add(1, std::memory_order_relaxed); }
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_{0};
};

OrderOptions in_windows(uint64_t blocks, bool shuffle = true) {
  OrderOptions options;
  options.shuffle = shuffle;
  options.window_bytes = blocks * NumberedRows::kBlockSize;
  return options;
}

Cursor from_start(uint64_t start = 0, uint64_t stride = 1) {
  return {0, {}, {1, {kBatch}}, 0, start, stride};
}

// Reads as the Python binding does, except that a lost wake-up is not hidden by asking again.
class Consumer {
 public:
  Consumer(Feed& feed, size_t threads, std::optional<size_t> read_ahead = std::nullopt,
           Cursor cursor = from_start())
      : Consumer(feed, ReaderOptions{threads, read_ahead}, std::move(cursor)) {}
  Consumer(Feed& feed, const ReaderOptions& options, Cursor cursor)
      : reader_(std::make_shared<Reader>(feed, std::move(cursor), options)) {}
  ~Consumer() { reader_->cancel(); }

  Reader* operator->() const { return reader_.get(); }

  Numbers read(uint64_t steps) const {
    constexpr auto kPatience = 120s;
    Numbers rows;
    for (uint64_t step = 0; step < steps; ++step) {
      const auto start = std::chrono::steady_clock::now();
      if (!reader_->poll()) reader_->wait_for(kPatience);
      if (std::chrono::steady_clock::now() - start >= kPatience) throw std::logic_error("stalled");
      auto [pool, batch] = reader_->take();
      for (const uint64_t row : batch.columns()[0].values.as<uint64_t>()) {
        rows.push_back((pool * kRows) + row);
      }
    }
    return rows;
  }

 private:
  std::shared_ptr<Reader> reader_;
};

Numbers counting(uint64_t first, uint64_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Numbers sorted(Numbers numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::shared_ptr<NumberedRows> unsteady_rows(bool calls_back = false) {
  auto source = std::make_shared<NumberedRows>(kBlocks, calls_back);
  source->on_decode = [](uint64_t block) { std::this_thread::sleep_for(block % 5 * 20us); };
  source->on_fill = [](uint64_t row) {
    if (row % 97 == 0) std::this_thread::sleep_for(100us);
  };
  return source;
}

TEST_CASE("the order is the same for any number of threads and any read-ahead") {
  for (const uint64_t window : {uint64_t{1}, uint64_t{7}, kBlocks}) {
    for (const uint64_t pools : {1, 3}) {
      std::vector<SourcePtr> sources(pools);
      for (SourcePtr& source : sources) source = unsteady_rows();
      Feed feed(sources, in_windows(window));
      const Numbers expected = Consumer(feed, 1, 1).read(2 * pools * kSteps);
      const auto second_epoch = expected.begin() + (pools * kRows);
      REQUIRE(sorted({expected.begin(), second_epoch}) == counting(0, pools * kRows));
      REQUIRE(sorted({second_epoch, expected.end()}) == counting(0, pools * kRows));
      for (const size_t threads : kThreadCounts) {
        CHECK(Consumer(feed, threads).read(2 * pools * kSteps) == expected);
        CHECK(Consumer(feed, threads, 2).read(2 * pools * kSteps) == expected);
      }
    }
  }
}

TEST_CASE("an epoch decodes each block once") {
  for (const size_t threads : kThreadCounts) {
    for (const bool shuffle : {false, true}) {
      Feed feed({unsteady_rows()}, in_windows(7, shuffle));
      const Consumer consumer(feed, threads);
      consumer.read(kSteps);
      CHECK(consumer->stats().loaded.blocks == kBlocks);
      CHECK(consumer->stats().rows == kRows);
    }
  }
}

TEST_CASE("data that fits the window is decoded once for all epochs and readers") {
  const auto source = unsteady_rows();
  Count decoded;
  source->on_decode = [&](uint64_t) { decoded.add(); };
  Feed feed({source}, in_windows(kBlocks));
  for (const size_t threads : kThreadCounts) Consumer(feed, threads).read(3 * kSteps);
  CHECK(decoded.get() == kBlocks);
}

TEST_CASE("decoding runs ahead of a slow consumer, but only as far as memory allows") {
  const auto source = unsteady_rows();
  Count decoded;
  source->on_decode = [&](uint64_t) { decoded.add(); };
  constexpr uint64_t kWindow = 5;
  Feed feed({source}, in_windows(kWindow));
  const Consumer consumer(feed, 8, 1);
  for (uint64_t step = 1; step < kSteps; ++step) {
    consumer.read(1);
    std::this_thread::sleep_for(500us);
    const uint64_t finished = (step + 1) * kBatch / NumberedRows::kBlockRows / kWindow * kWindow;
    REQUIRE(decoded.get() <= finished + (feed.order().block_budget() / NumberedRows::kBlockSize));
    if (step > 1) continue;
    for (int i = 0; i < 60'000 && decoded.get() < 2 * kWindow; ++i)
      std::this_thread::sleep_for(1ms);
    REQUIRE(decoded.get() >= 2 * kWindow);
  }
}

TEST_CASE("an error arrives at its own batch, after all the batches before it") {
  for (const size_t threads : kThreadCounts) {
    const auto source = std::make_shared<NumberedRows>(kBlocks);
    source->on_fill = [](uint64_t row) {
      if (row == 31) std::this_thread::sleep_for(5ms);  // So that the later error happens first.
      if (row == 35) throw SchemaMismatch("row 35");
    };
    source->on_decode = [](uint64_t block) {
      if (block == 5) throw CorruptData("block 5");
    };
    Feed feed({source}, in_windows(20, false));
    const Consumer consumer(feed, threads);
    CHECK(consumer.read(3) == counting(0, 30));
    CHECK_THROWS_WITH_AS(consumer.read(1), "row 35", SchemaMismatch);
    CHECK(consumer.read(4) == counting(40, 40));
    CHECK_THROWS_WITH_AS(consumer.read(1), "block 5", CorruptData);
  }
}

TEST_CASE("an error while planning comes after the batches that were planned") {
  const auto source = unsteady_rows();
  Feed feed({source}, in_windows(2, false));
  int calls = 0;
  source->on_needs = [&] {
    if (++calls == 4) throw CorruptData("no plan");
  };
  const Consumer consumer(feed, 4);
  Numbers rows;
  const auto read_on = [&] {
    for (;;) std::ranges::copy(consumer.read(1), std::back_inserter(rows));
  };
  CHECK_THROWS_WITH_AS(read_on(), "no plan", CorruptData);
  CHECK(rows.size() >= 3 * kBatch);
  CHECK(rows == counting(0, rows.size()));
}

TEST_CASE("once cancelled, a reader no longer touches its feed") {
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    const auto feed =
        std::make_unique<Feed>(std::vector<SourcePtr>{unsteady_rows()}, in_windows(6));
    const Consumer consumer(*feed, kThreadCounts[round % 3]);
    consumer->poll();
    consumer.read(random() % 4);
    std::this_thread::sleep_for(random() % 200 * 1us);
    consumer->cancel();
    CHECK_THROWS_WITH(consumer.read(1), "the reader was cancelled");
  }
}

TEST_CASE("cancelling from another thread ends the consumer's reading") {
  for (int round = 0; round < 60; ++round) {
    Feed feed({unsteady_rows(round % 2 == 1)}, in_windows(6));
    const Consumer consumer(feed, 3);
    auto reading = std::async(std::launch::async, [&] { consumer.read(UINT64_MAX); });
    std::this_thread::sleep_for(round * 50us);
    consumer->cancel();
    CHECK_THROWS_WITH(reading.get(), "the reader was cancelled");
  }
}

TEST_CASE("a source that calls back is filled only on the consumer's thread, when asked") {
  const auto source = unsteady_rows(true);
  Numbers filled;
  source->on_fill = [&, consumer = std::this_thread::get_id()](uint64_t row) {
    if (std::this_thread::get_id() == consumer) filled.push_back(row);
  };
  Feed feed({source}, in_windows(6));
  const Numbers rows = Consumer(feed, 4).read(kSteps + 3);
  CHECK(rows == filled);
}

TEST_CASE("beside a pool that calls back, the other pools are still filled by workers") {
  const auto slow = unsteady_rows(true);
  const auto fast = unsteady_rows();
  Count slow_on_workers;
  Count fast_on_consumer;
  const auto consumer = std::this_thread::get_id();
  slow->on_fill = [&](uint64_t) {
    if (std::this_thread::get_id() != consumer) slow_on_workers.add();
  };
  fast->on_fill = [&](uint64_t) {
    if (std::this_thread::get_id() == consumer) fast_on_consumer.add();
  };
  for (const size_t threads : kThreadCounts) {
    for (const size_t read_ahead : {1, 2, 9}) {
      Feed feed({slow, fast}, in_windows(6));
      CHECK(sorted(Consumer(feed, threads, read_ahead).read(2 * kSteps)) == counting(0, 2 * kRows));
    }
  }
  CHECK(slow_on_workers.get() == 0);
  CHECK(fast_on_consumer.get() == 0);
}

TEST_CASE("no more batches are made ahead than their budget holds, but always one") {
  for (const uint64_t fitting : {0, 1, 3}) {
    const auto source = unsteady_rows();
    Count filled;
    source->on_fill = [&](uint64_t) { filled.add(); };
    Feed feed({source}, in_windows(kBlocks));
    const uint64_t budget = fitting * ((kBatch * sizeof(uint64_t)) + 1);
    const Consumer consumer(feed, {8, std::nullopt, std::max<uint64_t>(budget, 1)}, from_start());
    for (uint64_t step = 1; step < 20; ++step) {
      consumer.read(1);
      std::this_thread::sleep_for(500us);
      REQUIRE(filled.get() <= (step + std::max<uint64_t>(fitting, 1)) * kBatch);
    }
  }
}

TEST_CASE("a parked reader goes on if it is resumed soon, and otherwise cancels itself") {
  Feed feed({unsteady_rows()}, in_windows(6, false));
  const Consumer soon(feed, 2);
  const Consumer late(feed, 2);
  for (const Consumer* consumer : {&soon, &late}) {
    consumer->read(1);
    (*consumer)->park();
    if (consumer == &soon) CHECK(soon->resume());
  }
  const auto read_on = [&] {
    for (;; std::this_thread::sleep_for(10ms)) late.read(1);
  };
  CHECK_THROWS_WITH(read_on(), "the reader was cancelled");
  CHECK_FALSE(late->resume());
  CHECK(soon.read(2) == counting(kBatch, 2 * kBatch));
}

// As when a signal handler closes a loader while a Python source is being read.
TEST_CASE("a source that calls back may cancel its own reader") {
  const auto source = unsteady_rows(true);
  Feed feed({source}, in_windows(6, false));
  const Consumer consumer(feed, 4);
  source->on_fill = [&](uint64_t row) {
    if (row == 25) consumer->cancel();
  };
  CHECK(consumer.read(2) == counting(0, 20));
  CHECK_THROWS_WITH(consumer.read(1), "the reader was cancelled");
}

TEST_CASE("readers that share a feed at the same time each get their own steps") {
  for (const uint64_t window : {uint64_t{7}, kBlocks}) {
    Feed alone({unsteady_rows()}, in_windows(window));
    const Numbers expected = Consumer(alone, 1).read(kSteps);
    Feed feed({unsteady_rows()}, in_windows(window));
    const auto read_share = [&](uint64_t start) {
      return Consumer(feed, 3, std::nullopt, from_start(start, 3)).read(kSteps / 3);
    };
    std::vector<std::future<Numbers>> shares;
    for (uint64_t i = 0; i < 3; ++i)
      shares.push_back(std::async(std::launch::async, read_share, i));
    Numbers rows(kRows);
    for (uint64_t i = 0; i < 3; ++i) {
      const Numbers share = shares[i].get();
      for (uint64_t at = 0; at < share.size(); ++at) {
        rows.at((((at / kBatch * 3) + i) * kBatch) + (at % kBatch)) = share[at];
      }
    }
    CHECK(rows == expected);
  }
}

TEST_CASE("threads read one source without a reader") {
  const auto source = unsteady_rows();
  const auto read_each = [&] {
    Numbers rows;
    for (Range one{0, 1}; one.first < kRows; ++one.first) {
      rows.push_back(read_batch(*source, {&one, 1}).columns()[0].values.as<uint64_t>()[0]);
    }
    return rows;
  };
  std::array<std::future<Numbers>, 4> threads;
  for (auto& thread : threads) thread = std::async(std::launch::async, read_each);
  for (auto& thread : threads) CHECK(thread.get() == counting(0, kRows));
}

}  // namespace
}  // namespace batchmill
