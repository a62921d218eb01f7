#include "storage/fetches.h"

#include <algorithm>

namespace batchmill {
namespace {

// Larger fetches would save nothing, and their first blocks would wait for their last.
constexpr uint64_t kLargestJoined = 4 << 20;

Extent in_whole_grains(Extent extent) {
  const uint64_t grain = extent.file->shelf() != nullptr ? Shelf::kGrain : 1;
  const uint64_t start = extent.offset - (extent.offset % grain);
  const uint64_t end = std::min(ceil_div(extent.end(), grain) * grain, extent.file->size());
  return {extent.file, start, end - start};
}

__uint128_t place_of(uint64_t file_key, uint64_t offset) {
  return (static_cast<__uint128_t>(file_key) << 64) | offset;
}

__uint128_t end_of(const FetchPtr& fetch) { return place_of(fetch->file_key(), fetch->end()); }

}  // namespace

Fetches::Fetches(std::vector<Extent> extents) {
  std::erase_if(extents, [](Extent extent) {
    return !extent.file->remote() || extent.size == 0 ||
           !inside(extent.offset, extent.size, extent.file->size());
  });
  std::ranges::transform(extents, extents.begin(), in_whole_grains);
  std::ranges::sort(extents, {}, [](Extent e) { return std::pair(e.file->key(), e.offset); });
  for (auto next = extents.begin(); next != extents.end();) {
    Extent joined = *next;
    for (++next; next != extents.end() && next->file == joined.file; ++next) {
      if (next->end() <= joined.end()) continue;
      // Extents that mostly overlap are always joined, or their bytes would come twice.
      const bool overlaps = next->offset + (next->size / 2) < joined.end();
      const uint64_t size = next->end() - joined.offset;
      if (next->offset > joined.end() + kWorthSkipping || (size > kLargestJoined && !overlaps))
        break;
      joined.size = size;
    }
    add(std::make_shared<Fetch>(joined));
  }
}

void Fetches::add(FetchPtr fetch) {
  ends_.push_back(end_of(fetch));
  const Mapping* const mapping = fetch->mapping();
  if (mapping != nullptr && (mappings_.empty() || mappings_.back() != mapping)) {
    mappings_.push_back(mapping);
  }
  fetches_.push_back(std::move(fetch));
}

bool Fetches::lost() const { return !std::ranges::all_of(mappings_, &Mapping::intact); }

uint64_t Fetches::bytes() const {
  uint64_t total = 0;
  for (const FetchPtr& fetch : fetches_) total += fetch->size();
  return total;
}

const FetchPtr* Fetches::covering(Extent extent) const {
  if (ends_.empty()) return nullptr;
  // It has no branch to mispredict, since shuffled reads ask once a row.
  const __uint128_t end = place_of(extent.file->key(), extent.end());
  size_t at = 0;
  for (size_t left = ends_.size(); left > 1; left -= left / 2) {
    at += (left / 2) & (0 - static_cast<size_t>(ends_[at + (left / 2) - 1] < end));
  }
  const Fetch& found = *fetches_[at];
  const bool covers =
      ends_[at] >= end && found.file_key() == extent.file->key() && found.offset() <= extent.offset;
  return covers ? &fetches_[at] : nullptr;
}

Fetches Fetches::part(std::span<const Extent> extents) const {
  std::vector<FetchPtr> found;
  for (const Extent extent : extents) {
    if (const FetchPtr* const fetch = covering(extent)) found.push_back(*fetch);
  }
  std::ranges::sort(found, {}, end_of);
  Fetches part;
  for (FetchPtr& fetch : found) part.add(std::move(fetch));
  return part;
}

std::optional<Bytes> Fetches::find(Extent extent) const {
  const FetchPtr* const fetch = covering(extent);
  if (fetch == nullptr || !(*fetch)->succeeded()) return std::nullopt;
  return (*fetch)->bytes().subspan(extent.offset - (*fetch)->offset(), extent.size);
}

}  // namespace batchmill
