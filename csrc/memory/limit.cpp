#include "memory/limit.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <string>

#ifdef __linux__
#include <sys/sysinfo.h>
#endif

namespace batchmill {
namespace {

// The lowest number in a file of this name, in the folder of the cgroup or of one above it.
uint64_t lowest_limit(const std::string& root, std::string group, const char* name) {
  uint64_t lowest = UINT64_MAX;
  for (size_t end = group.size(); end != std::string::npos; end = group.rfind('/')) {
    group.resize(end);
    uint64_t limit = 0;
    if (std::ifstream(root + group + name) >> limit) lowest = std::min(lowest, limit);
  }
  return lowest;
}

uint64_t find_limit() {
  uint64_t limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::string group = line.substr(line.find('/') + 1);
    if (line.starts_with("0::")) {
      limit = std::min(limit, lowest_limit("/sys/fs/cgroup", "/" + group, "/memory.max"));
    } else if (line.find(":memory:") != std::string::npos) {
      limit = std::min(
          limit, lowest_limit("/sys/fs/cgroup/memory", "/" + group, "/memory.limit_in_bytes"));
    }
  }
#ifdef __linux__
  struct sysinfo system{};
  if (sysinfo(&system) == 0) limit += system.totalswap * system.mem_unit;
#endif
  return limit;
}

std::atomic<uint64_t> known{0};  // Not a local static, whose guard a fork could leave locked.

}  // namespace

uint64_t memory_limit() {
  if (known.load(std::memory_order_relaxed) == 0) known = find_limit();
  return known.load(std::memory_order_relaxed);
}

}  // namespace batchmill
