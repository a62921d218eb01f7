#include "storage/fetches.h"

#include <algorithm>

namespace batchmill {
namespace {

// Larger fetches would save nothing, and their first blocks would wait for their last.
constexpr uint64_t kLargestJoined = 4 << 20;

Extent in_whole_grains(Extent extent) {
  const uint64_t grain = extent.file->grain();
  const uint64_t start = extent.offset - (extent.offset % grain);
  const uint64_t end = std::min(ceil_div(extent.end(), grain) * grain, extent.file->size());
  return {extent.file, start, end - start};
}

auto end_of(const FetchPtr& fetch) { return std::pair(fetch->file_key(), fetch->end()); }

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
    fetches_.push_back(std::make_shared<Fetch>(joined));
  }
}

uint64_t Fetches::bytes() const {
  uint64_t total = 0;
  for (const FetchPtr& fetch : fetches_) total += fetch->size();
  return total;
}

const FetchPtr* Fetches::covering(Extent extent) const {
  const uint64_t key = extent.file->key();
  const auto found = std::ranges::lower_bound(fetches_, std::pair(key, extent.end()), {}, end_of);
  const bool covers =
      found != fetches_.end() && (*found)->file_key() == key && (*found)->offset() <= extent.offset;
  return covers ? &*found : nullptr;
}

Fetches Fetches::part(std::span<const Extent> extents) const {
  Fetches part;
  for (const Extent extent : extents) {
    if (const FetchPtr* const fetch = covering(extent)) part.fetches_.push_back(*fetch);
  }
  std::ranges::sort(part.fetches_, {}, end_of);
  return part;
}

std::optional<Bytes> Fetches::find(Extent extent) const {
  const FetchPtr* const fetch = covering(extent);
  if (fetch == nullptr || !(*fetch)->succeeded()) return std::nullopt;
  return (*fetch)->bytes().subspan(extent.offset - (*fetch)->offset(), extent.size);
}

}  // namespace batchmill
