#include "storage/disk_meter.h"

#include <sys/resource.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "base/clock.h"

namespace batchmill {
namespace {

// A clock that runs while this thread does not.
int64_t idle_clock_ns() {
  timespec busy{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &busy);
  return now_ns() - (busy.tv_sec * 1'000'000'000) - busy.tv_nsec;
}

}  // namespace

DiskMeter::DiskMeter(bool cold) : cold_(cold), idle_ns_(cold ? idle_clock_ns() : 0) {}

bool DiskMeter::read([[maybe_unused]] FetchCounts& counts) {
#ifdef RUSAGE_THREAD
  constexpr int64_t kBetweenWarmChecksNs = 10'000'000;
  constexpr uint64_t kSector = 512;
  thread_local rusage before{};
  thread_local int64_t due_ns = 0;
  if (!cold_ && now_ns() < due_ns) return false;
  due_ns = now_ns() + kBetweenWarmChecksNs;
  rusage now{};
  getrusage(RUSAGE_THREAD, &now);
  const rusage last = std::exchange(before, now);
  // FUSE counts no sectors, and a page that was asked for ahead is no fault.
  if (now.ru_inblock <= last.ru_inblock && now.ru_majflt <= last.ru_majflt) return false;
  counts.bytes += kSector * std::max(now.ru_inblock - last.ru_inblock, 0L);
  if (cold_) {
    const int64_t since = std::exchange(idle_ns_, idle_clock_ns());
    counts.ns += std::max<int64_t>(idle_ns_ - since, 0);
  }
  return true;
#else
  return false;
#endif
}

}  // namespace batchmill
