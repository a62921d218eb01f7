// Plain reads of given stretches of files, many at once. It shares no code with batchmill.
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <thread>
#include <vector>

struct Stretch {
  int64_t descriptor;
  int64_t offset;
  int64_t size;
};

// Gives the bytes that it read. The buffers are aligned for O_DIRECT.
extern "C" int64_t read_stretches(const Stretch* stretches, size_t count, size_t depth,
                                  size_t largest) {
  constexpr size_t kPage = 4096;
  std::atomic<size_t> next = 0;
  std::atomic<int64_t> total = 0;
  const auto work = [&] {
    const std::unique_ptr<void, decltype(&std::free)> buffer(
        std::aligned_alloc(kPage, (largest / kPage + 1) * kPage), std::free);
    for (size_t i = next++; i < count; i = next++) {
      const auto [descriptor, offset, size] = stretches[i];
      total += pread(static_cast<int>(descriptor), buffer.get(), size, offset);
    }
  };
  std::vector<std::thread> threads;
  while (threads.size() < depth) threads.emplace_back(work);
  for (std::thread& thread : threads) thread.join();
  return total;
}
