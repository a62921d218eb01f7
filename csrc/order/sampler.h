#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "order/shuffle_window.h"

namespace batchmill {

// What a pass tells its sampler.
struct Sampling {
  const Layout& layout;
  uint64_t window_blocks;  // 0 if the pass needs no windows.
  uint64_t key;
  Deal deal;       // Of all its positions, as they were dealt before any resume.
  uint64_t drawn;  // The positions of all earlier epochs, if it runs on.
};

// Says which rows stand at each position of a pass. Dealing those to ranks, resuming and reading
// ahead are the pass's, and the same for all. Immutable.
class Sampler {
 public:
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  virtual ~Sampler() = default;

  // The positions in an epoch.
  uint64_t size() const { return size_; }
  // Whether an epoch goes on where the last one ended.
  virtual bool runs_on() const { return false; }

  // The pieces at these ascending positions. They are valid while the sampler lives.
  virtual std::vector<Piece> pieces(const Sampling& pass, Rows wanted) const = 0;

 protected:
  explicit Sampler(uint64_t size) : size_(size) {}

 private:
  uint64_t size_;
};

using SamplerPtr = std::shared_ptr<Sampler>;

// Draws with replacement. The weights are finite, not negative and not all 0. `bounds` are those
// of the layout if the pass has windows, and otherwise of one block.
SamplerPtr weighted(std::span<const double> weights, std::vector<uint64_t> bounds, uint64_t size);

// The next two know nothing of windows. Given `bounds` in `rows`, each position is a whole batch.
SamplerPtr listed(std::vector<uint64_t> rows, std::vector<uint64_t> bounds);

// Batches of `per_class` rows from each of `classes` different classes, which `bounds` cut out of
// `rows`. Every class has its turn before any has another, but for those left over in a round.
SamplerPtr by_class(std::vector<uint64_t> rows, std::vector<uint64_t> bounds, uint64_t classes,
                    uint64_t per_class, uint64_t batches);

// The sources that `bounds` cut out of a pool, taking turns as the weighted schedule has pools do.
// Each runs through passes of its own, which are shuffled if there is a seed.
SamplerPtr mixed(const std::vector<uint64_t>& bounds, const std::vector<double>& weights,
                 uint64_t size, std::optional<uint64_t> seed);

}  // namespace batchmill
