#include <algorithm>

#include "order/random.h"
#include "order/sampler.h"

namespace batchmill {
namespace {

// Each position gives rows from anywhere.
class Scattered : public Sampler {
 public:
  using Sampler::Sampler;

  std::vector<Piece> pieces(const Sampling& pass, Rows wanted) const final {
    return pieces_of(std::make_shared<Whole>(*this, pass), wanted);
  }

  virtual void append_rows(uint64_t position, uint64_t key, std::vector<Range>& out) const = 0;

 private:
  class Whole final : public Window {
   public:
    Whole(const Scattered& sampler, const Sampling& pass)
        : Window(0, {{0, pass.layout.rows()}}), sampler_(sampler), key_(pass.key) {}

    void append_rows(Range positions, std::vector<Range>& out) const override {
      for (uint64_t at = positions.first; at < positions.end(); ++at) {
        sampler_.append_rows(at, key_, out);
      }
    }

   private:
    const Scattered& sampler_;
    uint64_t key_;
  };
};

class Listed final : public Scattered {
 public:
  Listed(std::vector<uint64_t> rows, std::vector<uint64_t> bounds)
      : Scattered(bounds.empty() ? rows.size() : bounds.size() - 1),
        rows_(std::move(rows)),
        bounds_(std::move(bounds)) {}

  void append_rows(uint64_t position, uint64_t /*key*/, std::vector<Range>& out) const override {
    if (bounds_.empty()) return add_rows(out, {rows_[position], 1});
    for (uint64_t at = bounds_[position]; at < bounds_[position + 1]; ++at) {
      add_rows(out, {rows_[at], 1});
    }
  }

 private:
  std::vector<uint64_t> rows_;
  std::vector<uint64_t> bounds_;
};

class ByClass final : public Scattered {
 public:
  ByClass(std::vector<uint64_t> rows, std::vector<uint64_t> bounds, uint64_t classes,
          uint64_t per_class, uint64_t batches)
      : Scattered(batches),
        rows_(std::move(rows)),
        bounds_(std::move(bounds)),
        classes_(classes),
        per_class_(per_class) {}

  void append_rows(uint64_t position, uint64_t key, std::vector<Range>& out) const override {
    const uint64_t all = bounds_.size() - 1;
    const uint64_t round = all / classes_;
    std::vector<uint64_t> classes(classes_);
    Permutation(all, derive(derive(key, 0), position / round))
        .values(position % round * classes_, classes);
    std::vector<uint64_t> chosen;
    for (const uint64_t each : classes) {
      const uint64_t count = bounds_[each + 1] - bounds_[each];
      choose(count, derive(derive(derive(key, 1), position), each), chosen);
      for (uint64_t i = 0; i < per_class_; ++i) {
        out.push_back({rows_[bounds_[each] + chosen[i % chosen.size()]], 1});
      }
    }
  }

 private:
  // Different numbers below `count`, in random order, by Floyd's method.
  void choose(uint64_t count, uint64_t key, std::vector<uint64_t>& chosen) const {
    chosen.clear();
    for (uint64_t last = count - std::min(count, per_class_); last < count; ++last) {
      const uint64_t drawn = below(last + 1, derive(key, last));
      chosen.push_back(std::ranges::find(chosen, drawn) == chosen.end() ? drawn : last);
    }
    shuffle(std::span(chosen), derive(key, count));
  }

  std::vector<uint64_t> rows_;
  std::vector<uint64_t> bounds_;
  uint64_t classes_;
  uint64_t per_class_;
};

}  // namespace

SamplerPtr listed(std::vector<uint64_t> rows, std::vector<uint64_t> bounds) {
  return std::make_shared<Listed>(std::move(rows), std::move(bounds));
}

SamplerPtr by_class(std::vector<uint64_t> rows, std::vector<uint64_t> bounds, uint64_t classes,
                    uint64_t per_class, uint64_t batches) {
  return std::make_shared<ByClass>(std::move(rows), std::move(bounds), classes, per_class, batches);
}

}  // namespace batchmill
