#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/bytes.h"
#include "order/random.h"
#include "order/sampler.h"

namespace batchmill {
namespace {

// Chances are whole numbers, so that no rounding can give a row of weight 0 its turn.
constexpr uint64_t kCertain = uint64_t{1} << 32;
constexpr double kAllBlocks = 0x1p61;

// A cell of Walker's alias table: its own row with this chance, and otherwise that one.
struct Cell {
  uint32_t chance;
  uint32_t other;
};

void fill_table(std::span<const double> weights, double sum, std::span<Cell> table) {
  const size_t size = weights.size();
  std::vector<uint64_t> shares(size);
  for (size_t row = 0; row < size; ++row) {
    shares[row] = static_cast<uint64_t>(weights[row] / sum * static_cast<double>(size * kCertain));
    table[row] = {0, static_cast<uint32_t>(row)};
  }
  const uint64_t lost = (size * kCertain) - std::reduce(shares.begin(), shares.end());
  *std::ranges::max_element(shares) += lost;

  size_t rich = 0;
  for (size_t next = 0; next < size; ++next) {
    // A donor that becomes poor behind the scan is served at once.
    for (size_t poor = next; poor <= next && shares[poor] < kCertain; poor = rich) {
      while (shares[rich] <= kCertain) ++rich;
      table[poor] = {static_cast<uint32_t>(shares[poor]), static_cast<uint32_t>(rich)};
      shares[rich] -= kCertain - std::exchange(shares[poor], kCertain);
    }
  }
}

// Some blocks, each with its number of draws. Those are shuffled among themselves.
class Draws final : public Window {
 public:
  Draws(uint64_t id, std::vector<Range> blocks, std::vector<uint64_t> bounds,
        std::span<const Cell> table, uint64_t key)
      : Window(id, std::move(blocks)),
        bounds_(std::move(bounds)),
        table_(table),
        permutation_(bounds_.back(), derive(key, 0)),
        key_(derive(key, 1)) {}

  void append_rows(Range positions, std::vector<Range>& out) const override {
    std::vector<uint64_t> starts(positions.count);
    if (rows().size() > 1) permutation_.values(positions.first, starts);
    const size_t before = out.size();
    out.resize(before + starts.size());
    const auto drawn = std::span(out).subspan(before);
    for (size_t i = 0; i < drawn.size(); ++i) {
      const Range block = rows()[part_of(std::span(bounds_).first(rows().size()), starts[i])];
      const uint64_t random = derive(key_, positions.first + i);
      starts[i] = block.first;
      // What `below` leaves of the product is as random, and goes in the count for now.
      drawn[i] = {block.first + below(block.count, random), random * block.count / kCertain};
      __builtin_prefetch(&table_[drawn[i].first]);
    }
    for (size_t i = 0; i < drawn.size(); ++i) {
      const Cell cell = table_[drawn[i].first];
      drawn[i] = {drawn[i].count < cell.chance ? drawn[i].first : starts[i] + cell.other, 1};
    }
  }

 private:
  std::vector<uint64_t> bounds_;
  std::span<const Cell> table_;
  Permutation permutation_;
  uint64_t key_;
};

class Weighted final : public Sampler {
 public:
  Weighted(std::span<const double> weights, std::vector<uint64_t> bounds, uint64_t size)
      : Sampler(size), bounds_(std::move(bounds)), table_(weights.size()) {
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (size_t block = 0; block + 1 < bounds_.size(); ++block) {
      const Range rows = rows_of(block);
      const auto own = weights.subspan(rows.first, rows.count);
      const double sum = std::accumulate(own.begin(), own.end(), 0.0);
      line_.push_back(line_.back() + static_cast<uint64_t>(sum / total * kAllBlocks));
      if (sum == 0) continue;
      fill_table(own, sum, std::span(table_).subspan(rows.first, rows.count));
      ++weighty_;
    }
  }

  // The draws are shuffled in windows as if they were rows. A block with twice the usual number or
  // more is several slices of them, which go their own ways.
  std::vector<Piece> pieces(const Sampling& pass, Rows wanted) const override {
    Layout slices;
    std::vector<uint64_t> blocks;
    const uint64_t shift = below(line_.back(), derive(pass.key, UINT64_MAX - 3));
    for (size_t block = 0; block + 1 < bounds_.size(); ++block) {
      const uint64_t first = slices.rows();
      const __uint128_t reached = (static_cast<__uint128_t>(line_[block + 1]) * size()) + shift;
      const uint64_t draws = static_cast<uint64_t>(reached / line_.back()) - first;
      const uint64_t count = std::max<uint64_t>(1, draws / ceil_div(size(), weighty_));
      for (uint64_t slice = 1; draws > 0 && slice <= count; ++slice) {
        slices.bounds.push_back(first + scaled(draws, slice, count));
        blocks.push_back(block);
      }
    }

    if (const Streams& streams = pass.layout.streams; !streams.firsts.empty()) {
      slices.streams = {{}, slices.blocks(), streams.decoder_bytes};
      for (const uint64_t first : streams.firsts_among(bounds_.size() - 1)) {
        slices.streams.firsts.push_back(std::ranges::lower_bound(blocks, first) - blocks.begin());
      }
    }
    const auto draws_for = [&](Rows cut) {
      std::vector<Range> rows;
      std::vector<uint64_t> bounds{0};
      for (const Range slice : cut) {
        rows.push_back(rows_of(blocks[part_of(slices.bounds, slice.first)]));
        bounds.push_back(bounds.back() + slice.count);
      }
      const uint64_t key = derive(derive(pass.key, UINT64_MAX - 4), cut[0].first);
      return std::make_shared<Draws>(cut[0].first, rows, bounds, table_, key);
    };
    const Range all{0, size()};
    if (pass.window_blocks == 0) return pieces_of(draws_for({&all, 1}), wanted);
    auto pieces = shuffled_pieces(slices, pass.window_blocks, pass.deal, pass.key, wanted);
    WindowPtr latest;
    for (Piece& piece : pieces) {
      if (!latest || latest->id() != piece.window->id()) latest = draws_for(piece.window->rows());
      piece.window = latest;
    }
    return pieces;
  }

 private:
  Range rows_of(size_t block) const {
    return {bounds_[block], bounds_[block + 1] - bounds_[block]};
  }

  std::vector<uint64_t> bounds_;
  std::vector<Cell> table_;        // Each block has its own.
  std::vector<uint64_t> line_{0};  // The blocks' weights, added up.
  uint64_t weighty_ = 0;           // Blocks that have any.
};

}  // namespace

SamplerPtr weighted(std::span<const double> weights, std::vector<uint64_t> bounds, uint64_t size) {
  return std::make_shared<Weighted>(weights, std::move(bounds), size);
}

}  // namespace batchmill
