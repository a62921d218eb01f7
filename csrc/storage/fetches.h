#pragma once

#include <optional>
#include <span>
#include <vector>

#include "storage/fetch.h"

namespace batchmill {

// A gap smaller than this is cheaper to read than to skip.
inline constexpr uint64_t kWorthSkipping = 16 << 10;

// The fetches that bring some extents. Neighbours share one, and no extent is cut between two.
// Immutable, and safe to share between threads.
class Fetches {
 public:
  Fetches() = default;
  // Passes over the extents of local files. Nothing is started.
  explicit Fetches(std::vector<Extent> extents);

  const std::vector<FetchPtr>& all() const { return fetches_; }
  uint64_t bytes() const;

  // Those that bring these extents, which are among its own.
  Fetches part(std::span<const Extent> extents) const;

  // The extent's bytes, if one of the fetches has brought them.
  std::optional<Bytes> find(Extent extent) const;

  // Whether some lie in a disk cache's file that has been cut since.
  bool lost() const;

 private:
  const FetchPtr* covering(Extent extent) const;
  void add(FetchPtr fetch);

  std::vector<FetchPtr> fetches_;  // By file, and then by start and end alike.
  std::vector<__uint128_t> ends_;  // Each one's file and end, side by side for a quick search.
  std::vector<const Mapping*> mappings_;
};

}  // namespace batchmill
