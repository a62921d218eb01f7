#include "storage/bus_guard.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "base/clock.h"
#include "base/fork.h"

namespace batchmill::bus_guard {
namespace {

struct Watch {
  std::atomic<uint8_t*> begin;
  std::atomic<size_t> size;
  std::atomic<bool> faulted;
};

std::array<Watch, kMostWatches> watches;
size_t search_from = 0;  // Guarded by Table::kMappings.
struct sigaction previous;
std::atomic<bool> passed_on{false};
const auto kPageSize = static_cast<size_t>(sysconf(_SC_PAGESIZE));

bool zero_rest_of_range(const void* address) {
  for (Watch& watch : watches) {
    uint8_t* const begin = watch.begin;
    const size_t size = watch.size;
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(begin);
    if (begin == nullptr || offset >= size || watch.begin != begin) continue;
    watch.faulted = true;
    const size_t page = offset - (offset % kPageSize);
    return mmap(begin + page, size - page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0) != MAP_FAILED;
  }
  return false;
}

void handle(int signal, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  const bool is_fault = info->si_code > 0;
  if (!is_fault || !zero_rest_of_range(info->si_addr)) {
    // The earlier handler may in turn restore this one; the second time round, the process ends.
    if (passed_on.exchange(true)) {
      std::signal(signal, SIG_DFL);
    } else {
      sigaction(signal, &previous, nullptr);
    }
    if (!is_fault) std::raise(signal);  // A real fault repeats by itself.
  }
  errno = saved_errno;
}

bool installed() {
  struct sigaction current{};
  sigaction(SIGBUS, nullptr, &current);
  return (current.sa_flags & SA_SIGINFO) != 0 && current.sa_sigaction == handle;
}

}  // namespace

void install() {
  if (installed()) return;
  const auto lock = lock_table(Table::kMappings);
  if (installed()) return;
  struct sigaction action{};
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, &previous);
  passed_on = false;
}

void install_if_due() {
  constexpr int64_t kIntervalNs = 10'000'000;
  static std::atomic<int64_t> due_ns{0};
  const int64_t now = now_ns();
  if (now < due_ns.load(std::memory_order_relaxed)) return;
  install();
  due_ns.store(now + kIntervalNs, std::memory_order_relaxed);
}

size_t watch(uint8_t* begin, size_t size) {
  const auto lock = lock_table(Table::kMappings);
  for (size_t tried = 0; tried < kMostWatches; ++tried) {
    const size_t number = search_from++ % kMostWatches;
    Watch& slot = watches[number];
    if (slot.begin != nullptr) continue;
    slot.faulted = false;
    slot.size = size;
    slot.begin = begin;
    return number;
  }
  return kMostWatches;
}

bool faulted(size_t watch) { return watches[watch].faulted; }

void unwatch(size_t watch) { watches[watch].begin = nullptr; }

size_t page_size() { return kPageSize; }

}  // namespace batchmill::bus_guard
