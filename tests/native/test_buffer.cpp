#include <doctest/doctest.h>

#include <algorithm>
#include <future>
#include <mutex>
#include <random>
#include <vector>

#include "memory/buffer.h"
#include "memory/free_list.h"

namespace batchmill {
namespace {

TEST_CASE("a buffer keeps its bytes, its alignment and its slack as it grows") {
  Buffer buffer;
  for (uint32_t number = 0; number < 100'000; ++number) {
    buffer.push(number);
    std::memset(buffer.data() + buffer.size(), 0xff, kSlack);
  }
  CHECK(reinterpret_cast<uintptr_t>(buffer.data()) % kCacheLine == 0);
  uint32_t next = 0;
  CHECK(std::ranges::all_of(buffer.as<uint32_t>(), [&](uint32_t got) { return got == next++; }));
}

TEST_CASE("an impossible size is refused, and the buffer is unharmed") {
  Buffer buffer(3);
  CHECK_THROWS_AS(buffer.reserve(SIZE_MAX - 1), std::bad_alloc);
  CHECK(buffer.size() == 3);
}

#ifndef BATCHMILL_EXACT_BUFFERS
TEST_CASE("memory that was given back is used again") {
  for (const size_t size : {100, 5000, 3 << 20}) {
    const auto first = free_list::take(size);
    first.data[size - 1] = 42;
    free_list::give(first);
    const auto second = free_list::take(size);
    CHECK(second.data == first.data);
    CHECK(second.data[size - 1] == 42);
    free_list::give(second);
  }
}
#endif

TEST_CASE("threads that free each other's buffers never share one") {
  std::mutex mutex;
  std::vector<Buffer> passed(16);
  const auto churn = [&](uint32_t seed) {
    std::mt19937 random(seed);
    bool intact = true;
    for (int round = 0; round < 500; ++round) {
      Buffer buffer(1 + (random() % (2 << (random() % 19))));
      std::memset(buffer.data(), round, buffer.size());
      {
        const std::scoped_lock lock(mutex);
        std::swap(buffer, passed[random() % passed.size()]);
      }
      const Bytes got = buffer.bytes();
      intact = intact && (got.empty() || std::equal(got.begin() + 1, got.end(), got.begin()));
    }
    return intact;
  };
  std::vector<std::future<bool>> threads;
  for (uint32_t i = 0; i < 4; ++i) threads.push_back(std::async(std::launch::async, churn, i));
  for (auto& thread : threads) CHECK(thread.get());
}

}  // namespace
}  // namespace batchmill
