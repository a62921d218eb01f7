#include "storage/shelf.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/clock.h"
#include "codec/crc32c.h"
#include "storage/bus_guard.h"
#include "storage/descriptor.h"

namespace batchmill {
namespace {

constexpr uint64_t kPage = 4096;
// It has a page of its own, so that the end of the file never changes.
constexpr std::string_view kMark = "batchmill blocks";
constexpr int64_t kBetweenTouchesNs = 1'000'000'000;
constexpr size_t kMostKept = 4096;

std::atomic<size_t> kept_shelves = 0;

uint64_t entry_at(uint64_t offset) { return offset / Shelf::kGrain * sizeof(uint32_t); }

Shelf::Stretches without_entry(std::span<const uint32_t> entries, uint64_t offset, uint64_t size) {
  Shelf::Stretches gaps;
  for (size_t grain = 0; grain < entries.size(); ++grain) {
    if (entries[grain] != 0) continue;
    if (grain == 0 || entries[grain - 1] != 0)
      gaps.emplace_back(offset + (grain * Shelf::kGrain), 0);
    gaps.back().second += std::min(Shelf::kGrain, size - (grain * Shelf::kGrain));
  }
  return gaps;
}

}  // namespace

uint64_t Shelf::Places::data() const { return ceil_div(entry_at(size + kGrain), kPage) * kPage; }

uint64_t Shelf::Places::end() const {
  return data() + (ceil_div(size, kPage) * kPage) + kMark.size();
}

uint32_t Shelf::Places::checksum(uint64_t offset, Bytes grain) const {
  return std::max(crc32c(grain, salt + static_cast<uint32_t>(offset / kGrain)), 1U);
}

struct Shelf::Mapped {
  Mapped(const Places& places, const Descriptor& file)
      : places(places),
        inode(file.status().st_ino),
        mapping(file.number(), places.end(), places.path),
        verified_ns(ceil_div(places.size, kGrain)) {}

  uint32_t entry(uint64_t offset) const {
    return load<uint32_t>(&mapping.bytes()[entry_at(offset)]);
  }

  Places places;
  uint64_t inode;
  Mapping mapping;
  std::vector<std::atomic<int64_t>> verified_ns;  // The file's time when each grain was compared.
};

Bytes Shelf::Hit::bytes() const {
  return mapping().bytes().subspan(mapped_->places.data() + offset_, size_);
}

const Mapping& Shelf::Hit::mapping() const { return mapped_->mapping; }

bool Shelf::Hit::verify() const {
  bus_guard::install_if_due();
  for (uint64_t at = offset_; at < offset_ + size_; at += kGrain) {
    std::atomic<int64_t>& verified = mapped_->verified_ns[at / kGrain];
    if (verified == modified_ns_) continue;
    const Bytes grain = bytes().subspan(at - offset_, std::min(kGrain, offset_ + size_ - at));
    if (mapped_->places.checksum(at, grain) != mapped_->entry(at)) {
      unlink(mapped_->places.path.c_str());
      return false;
    }
    verified = modified_ns_;
  }
  return mapping().intact();
}

Shelf::Shelf(std::string path, uint64_t size, uint32_t salt)
    : places_{std::move(path), size, salt} {}

Shelf::~Shelf() { kept_shelves -= kept_ ? 1 : 0; }

Shelf::Hit Shelf::find(uint64_t offset, uint64_t size) const {
  if (!is_direct) return {};
  struct stat status{};
  const bool is_there = stat(places_.path.c_str(), &status) == 0 &&
                        static_cast<uint64_t>(status.st_size) == places_.end();
  bus_guard::install_if_due();
  Hit hit;
  {
    const std::scoped_lock lock(mutex_);
    hit.mapped_ = latest_.lock();
    if (!is_there || !hit || hit.mapped_->inode != status.st_ino || !hit.mapping().intact()) {
      kept_shelves -= std::exchange(kept_, nullptr) ? 1 : 0;
      if (!is_there) return {};
      try {
        hit.mapped_ = std::make_shared<Mapped>(places_, Descriptor(places_.path, places_.path));
      } catch (const IoError&) {
        return {};
      }
      latest_ = hit.mapped_;
      if (kept_shelves < kMostKept) kept_ = hit.mapped_;
      kept_shelves += kept_ ? 1 : 0;
    }
  }
  for (uint64_t at = offset; at < offset + size; at += kGrain) {
    if (hit.mapped_->entry(at) == 0) return {};
  }
  if (now_ns() - touched_ns_ > kBetweenTouchesNs) touch();
  hit.modified_ns_ = modified_ns(status);
  hit.offset_ = offset;
  hit.size_ = size;
  return hit;
}

void Shelf::read_ahead(uint64_t offset, uint64_t size) const {
  const uint64_t start = offset - (offset % kGrain);
  if (!inside(offset, size, places_.size)) return;
  if (const Hit hit = find(start, offset + size - start)) {
    hit.mapping().read_ahead(places_.data() + offset, size);
  }
}

std::vector<uint32_t> Shelf::entries(uint64_t offset, uint64_t size) const {
  std::vector<uint32_t> found(ceil_div(size, kGrain));
  try {
    const std::span out(reinterpret_cast<uint8_t*>(found.data()), found.size() * sizeof(uint32_t));
    if (exists() && Descriptor(places_.path, places_.path).read(entry_at(offset), out))
      return found;
  } catch (const IoError&) {  // NOLINT(bugprone-empty-catch)
  }
  return std::vector<uint32_t>(found.size());
}

Shelf::Stretches Shelf::gaps(uint64_t offset, uint64_t size) const {
  return without_entry(entries(offset, size), offset, size);
}

Shelf::Stretches Shelf::take(uint64_t offset, std::span<uint8_t> out) const {
  const std::vector<uint32_t> claimed = entries(offset, out.size());
  if (std::ranges::all_of(claimed, std::logical_not())) return {{offset, out.size()}};
  try {
    const Descriptor file(places_.path, places_.path);
    for (uint64_t at = 0; at < out.size(); at += kGrain) {
      const auto grain = out.subspan(at, std::min(kGrain, out.size() - at));
      if (claimed[at / kGrain] != 0 &&
          (!file.read(places_.data() + offset + at, grain) ||
           places_.checksum(offset + at, grain) != claimed[at / kGrain])) {
        unlink(places_.path.c_str());
        return {{offset, out.size()}};
      }
    }
  } catch (const IoError&) {
    return {{offset, out.size()}};
  }
  touch();
  return without_entry(claimed, offset, out.size());
}

bool Shelf::exists() const {
  struct stat status{};
  return stat(places_.path.c_str(), &status) == 0 &&
         static_cast<uint64_t>(status.st_size) == places_.end();
}

uint64_t Shelf::empty_bytes() const { return places_.data() + (2 * kPage); }

// A file of another size is replaced, and not mended, since someone may have it mapped.
bool Shelf::create() const {
  unlink(places_.path.c_str());
  try {
    return Descriptor(places_.path, places_.path, O_WRONLY | O_CREAT | O_EXCL)
        .write(places_.end() - kMark.size(), as_bytes(kMark));
  } catch (const IoError&) {
    return false;
  }
}

bool Shelf::put(uint64_t offset, Bytes data) const {
  std::vector<uint32_t> sums;
  for (uint64_t at = 0; at < data.size(); at += kGrain) {
    sums.push_back(
        places_.checksum(offset + at, data.subspan(at, std::min(kGrain, data.size() - at))));
  }
  try {
    const Descriptor file(places_.path, places_.path, O_WRONLY);
    return file.write(places_.data() + offset, data) &&
           file.write(entry_at(offset), {reinterpret_cast<const uint8_t*>(sums.data()),
                                         sums.size() * sizeof(uint32_t)});
  } catch (const IoError&) {
    return false;
  }
}

// The system's own stamps come from a clock that lags.
void Shelf::touch() const {
  std::array<timespec, 2> times{};
  clock_gettime(CLOCK_REALTIME, times.data());
  times[1].tv_nsec = UTIME_OMIT;
  utimensat(AT_FDCWD, places_.path.c_str(), times.data(), 0);
  touched_ns_ = now_ns();
}

}  // namespace batchmill
