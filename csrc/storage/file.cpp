#include "storage/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/key_map.h"
#include "codec/crc32c.h"
#include "storage/descriptor.h"

namespace batchmill {
namespace {

constexpr uint64_t kLongStretch = 6 << 20;
constexpr uint64_t kSamplePiece = 4096;
constexpr uint64_t kSampleBytes = 3 * kSamplePiece;

// All written under Table::kMappings. Linux allows a process 65,530 mappings of all kinds, and a
// large file takes two.
std::atomic<size_t> mapping_limit = 22'000;
std::atomic<size_t> kept_mappings = 0;
std::list<const File*>& keepers() {
  static auto* const oldest_first = new std::list<const File*>;
  return *oldest_first;
}

Descriptor opened(const File& file) { return {file.location(), file.path()}; }

// A stat says nothing of the sample, so that is given.
Version version_of(const struct stat& status, uint32_t sample) {
  return {.device = static_cast<uint64_t>(status.st_dev),
          .inode = status.st_ino,
          .size = static_cast<uint64_t>(status.st_size),
          .modified_ns = modified_ns(status),
          .sample = sample};
}

uint32_t sample_of(int descriptor, uint64_t size, const std::string& path) {
  std::array<uint8_t, kSampleBytes + kSlack> bytes{};
  const auto read = [&](uint64_t to, uint64_t offset, uint64_t count) {
    if (pread(descriptor, &bytes[to], count, static_cast<off_t>(offset)) < 0)
      throw IoError(errno, path);
  };
  if (size <= kSampleBytes) {
    read(0, 0, size);
  } else {
    for (uint64_t i = 0; i < 3; ++i)
      read(i * kSamplePiece, i * (size - kSamplePiece) / 2, kSamplePiece);
  }
  return crc32c({bytes.data(), std::min(size, kSampleBytes)});
}

}  // namespace

File::File(std::string path) : path_(std::move(path)), key_(unique_keys(1)) {
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) throw IoError(errno, path_);
  if (S_ISDIR(status.st_mode)) throw IoError(EISDIR, path_);
  if (!S_ISREG(status.st_mode)) throw IoError(EINVAL, path_, " (only regular files can be mapped)");
  location_ = std::filesystem::absolute(path_);
  seen_ = version_ = version_of(status, sample_of(opened(*this).number(), status.st_size, path_));
}

File::File(std::string path, std::string location, Version version, bool on_other_host)
    : path_(std::move(path)),
      location_(std::move(location)),
      version_(version),
      key_(unique_keys(1)),
      seen_(version),
      may_be_copy_(true) {
  if (on_other_host) seen_.inode = 0;  // The same number there would be a coincidence.
}

File::File(std::string path, uint64_t size, std::shared_ptr<Shelf> shelf)
    : path_(std::move(path)),
      location_(path_),
      version_{.size = size},
      key_(unique_keys(1)),
      remote_(true),
      shelf_(std::move(shelf)) {}

File::File(std::string path, uint64_t size)
    : path_(std::move(path)),
      location_(path_),
      version_{.size = size},
      key_(unique_keys(1)),
      unmappable_(true) {}

File::~File() { release(); }

// Gives what the open file is on this machine, if it is this object's version.
Version File::recognise(int descriptor) const {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) throw IoError(errno, path_);
  const Version found = version_of(status, version_.sample);
  auto lock = lock_table(Table::kMappings);
  if (found == seen_) return found;
  // A new time on the same inode means a write, which a sample might miss.
  const bool is_copy = may_be_copy_ && (found.inode != seen_.inode || size() <= kSampleBytes);
  const bool is_alike = found.size == size() && (is_copy || found.modified_ns == seen_.modified_ns);
  lock.unlock();
  if (!is_alike || sample_of(descriptor, size(), path_) != version_.sample) throw_changed(path_);
  lock.lock();
  seen_ = found;
  return found;
}

void File::check_location() const { recognise(opened(*this).number()); }

SharedMapping File::map() const {
  // Once the entry is held it cannot change, so if it is still this file's, it is the right one.
  if (auto held = SharedMapping::try_hold(entry_); held && held.entry() == entry_) return held;
  if (written_to_) throw_changed(path_);

  const Descriptor descriptor = opened(*this);
  SharedMapping fresh =
      SharedMapping::of(recognise(descriptor.number()), descriptor.number(), path_);

  std::vector<SharedMapping> evicted;  // Dropped after the lock is let go.
  const auto lock = lock_table(Table::kMappings);
  may_be_copy_ = false;
  if (kept_) return kept_;
  while (fresh.entry()->keepers == 0 && kept_mappings >= mapping_limit && !keepers().empty()) {
    evicted.emplace_back();
    evicted.back() = keepers().front()->stop_keeping();
  }
  place_ = keepers().insert(keepers().end(), this);
  if (fresh.entry()->keepers++ == 0) ++kept_mappings;
  kept_ = fresh;
  entry_ = kept_.entry();
  return fresh;
}

SharedMapping File::try_map(bool briefly) const {
  // A few still make way, so that files which nobody reads any more lose their places in time.
  constexpr uint64_t kMissesForEachEviction = 64;
  thread_local uint64_t misses = 0;
  if (remote() || unmappable_) return {};
  if (briefly && entry_ == nullptr && kept_mappings >= mapping_limit &&
      ++misses % kMissesForEachEviction != 0) {
    return {};
  }
  try {
    return map();
  } catch (const Unmappable&) {
    unmappable_ = true;
    return {};
  }
}

void File::read(uint64_t offset, std::span<uint8_t> out) const {
  const Descriptor descriptor = opened(*this);
#ifdef POSIX_FADV_RANDOM
  posix_fadvise(descriptor.number(), 0, 0, POSIX_FADV_RANDOM);
#endif
  if (!descriptor.read(offset, out)) throw_changed(path_);
  recognise(descriptor.number());
}

// Asking ahead makes Linux fill its cache in 4 KiB pages, at ten times the CPU and a third of the
// speed of the huge ones that a fault can bring. Where it has none, this reads next to nothing.
void File::read_in_huge_pages([[maybe_unused]] uint64_t offset,
                              [[maybe_unused]] uint64_t size) const {
#if defined(MADV_HUGEPAGE) && defined(MADV_POPULATE_READ)
  constexpr uint64_t kHugePage = 2 << 20;
  const uint64_t start = offset - (offset % kHugePage);
  const uint64_t length = offset + size - start;
  const int descriptor = open(location_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  void* const area =
      mmap(nullptr, length, PROT_READ, MAP_SHARED, descriptor, static_cast<off_t>(start));
  close(descriptor);
  if (area == MAP_FAILED) return;
  bool works = madvise(area, length, MADV_HUGEPAGE) == 0;
  for (uint64_t at = 0; works && at < length; at += kHugePage) {
    works = madvise(static_cast<uint8_t*>(area) + at, 1, MADV_POPULATE_READ) == 0;
  }
  munmap(area, length);
#endif
}

void File::read_ahead(uint64_t offset, uint64_t size) const {
  if (shelf_) return shelf_->read_ahead(offset, size);
  if (const SharedMapping mapping = try_map(true)) {
    if (size >= kLongStretch && inside(offset, size, this->size()))
      read_in_huge_pages(offset, size);
    return mapping->read_ahead(offset, size);
  }
  // What cannot be mapped has no page cache either.
  if (!remote() && !unmappable_) opened(*this).read_ahead(offset, size);
}

// Called with the lock held. Gives the hold that kept the file mapped.
SharedMapping File::stop_keeping() const {
  if (!kept_) return {};
  entry_ = nullptr;
  keepers().erase(place_);
  if (--kept_.entry()->keepers == 0) --kept_mappings;
  return std::move(kept_);
}

void File::release() const {
  SharedMapping released;  // Dropped after the lock is let go.
  const auto lock = lock_table(Table::kMappings);
  released = stop_keeping();
}

// A file that was deleted lives on unchanged in the mapping. One that was renamed is followed.
bool File::was_written_to(const SharedMapping& mapping) const {
  const Version& mapped = mapping.entry()->version;
  struct stat status{};
  const auto is_at = [&](const std::string& path) {
    return stat(path.c_str(), &status) == 0 && status.st_ino == mapped.inode;
  };
  if (!is_at(location_) && !is_at(mapping->current_path())) return false;
  const Version found = version_of(status, mapped.sample);
  return found.size != mapped.size || found.modified_ns != mapped.modified_ns;
}

void File::check(const SharedMapping& mapping, size_t among, int64_t now) const {
  SharedMapping::Entry& entry = *mapping.entry();
  constexpr int64_t kSavedUpNs = 100'000'000;
  thread_local int64_t paid_off_ns = 0;
  if (now >= entry.next_stat_ns.load(std::memory_order_relaxed) &&
      now + kSavedUpNs >= paid_off_ns) {
    const int64_t start = now_ns();
    if (was_written_to(mapping)) entry.written_to = true;
    // The cap keeps a call that was merely descheduled from opening a long gap.
    constexpr int64_t kLongestStatNs = 500'000;
    const int64_t cost = std::min(now_ns() - start, kLongestStatNs);
    entry.next_stat_ns.store(start + (20 * cost * static_cast<int64_t>(among)),
                             std::memory_order_relaxed);
    paid_off_ns = std::max(paid_off_ns, start) + (20 * cost);
  }
  if (mapping.sound()) return;

  if (entry.written_to || was_written_to(mapping)) written_to_ = true;
  if (entry_ == &entry) release();
  if (written_to_) throw_changed(path_);
  {
    // It may have been cut and written again within one tick of the clock, so compare the sample.
    const auto lock = lock_table(Table::kMappings);
    seen_.inode = 0;
  }
  check_location();
  throw IoError(EIO, path_,
                " while reading a mapped file, which has not changed. Reading it again may work");
}

size_t File::limit_mappings(size_t limit) {
  const auto lock = lock_table(Table::kMappings);
  return mapping_limit.exchange(limit);
}

}  // namespace batchmill
