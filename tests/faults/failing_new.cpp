// Preloaded into Python, it makes one `new` on a batchmill worker fail.
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>
#include <string_view>

namespace {

std::atomic<long> countdown{-1};

bool on_worker() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return std::string_view(name.data()) == "batchmill";
}

}  // namespace

extern "C" void fail_after(long allocations) { countdown = allocations; }

void* operator new(size_t size) {
  if (countdown >= 0 && on_worker() && countdown-- == 0) throw std::bad_alloc();
  return std::malloc(size);
}
