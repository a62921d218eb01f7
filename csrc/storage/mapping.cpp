#include "storage/mapping.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>

#include "base/error.h"
#include "storage/bus_guard.h"

namespace batchmill {
namespace {

IoError mapping_failed(int code, const std::string& path) {
  return {code, path,
          code == ENOMEM ? " while mapping a file (check ulimit -v and vm.max_map_count)"
                         : " while mapping a file"};
}

}  // namespace

Mapping::Mapping(int descriptor, uint64_t size, const std::string& path)
    : size_(size), reserved_(size + kSlack) {
  // Whole huge pages get an aligned address, at which the page cache's huge pages can be mapped.
  constexpr uint64_t kHugePage = uint64_t{2} << 20;
  if (size >= kHugePage) reserved_ = ceil_div(reserved_, kHugePage) * kHugePage;
  // The file is laid over zeros, which show only if the slack does not fit in its last page.
  void* const area = mmap(nullptr, reserved_, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) throw mapping_failed(errno, path);
  data_ = static_cast<uint8_t*>(area);
  const bool mapped =
      size == 0 || mmap(area, size, PROT_READ, MAP_SHARED | MAP_FIXED, descriptor, 0) != MAP_FAILED;
  const int code = mapped ? ENOMEM : errno;
  if (mapped) watch_ = bus_guard::watch(data_, size);
  if (!mapped || watch_ == bus_guard::kMostWatches) {
    munmap(area, reserved_);
    if (code != ENOMEM) throw Unmappable(code, path, " while mapping a file");
    throw mapping_failed(code, path);
  }

  sentinel_offset_ = size == 0 ? 0 : size - 1;
  while (sentinel_offset_ % bus_guard::page_size() != 0 && data_[sentinel_offset_] == 0) {
    --sentinel_offset_;
  }
  sentinel_ = data_[sentinel_offset_];
}

Mapping::~Mapping() {
  bus_guard::unwatch(watch_);
  munmap(data_, reserved_);
}

bool Mapping::intact() const {
  const uint8_t now = *static_cast<const volatile uint8_t*>(data_ + sentinel_offset_);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return now == sentinel_ && !bus_guard::faulted(watch_);
}

std::string Mapping::current_path() const {
  const auto begin = reinterpret_cast<uintptr_t>(data_);
  const uint64_t end = begin + (ceil_div(size_, bus_guard::page_size()) * bus_guard::page_size());
  std::error_code unknown;
  return std::filesystem::read_symlink(message("/proc/self/map_files/", std::hex, begin, '-', end),
                                       unknown);
}

void Mapping::read_ahead(uint64_t offset, uint64_t size) const {
  // Linux silently shortens one request to the device's read-ahead size.
  constexpr uint64_t kRequest = 128 << 10;
  if (!inside(offset, size, size_)) return;
  const uint64_t end = offset + size;
  for (uint64_t at = offset - (offset % bus_guard::page_size()); at < end; at += kRequest) {
    madvise(data_ + at, std::min(kRequest, end - at), MADV_WILLNEED);
  }
}

}  // namespace batchmill
