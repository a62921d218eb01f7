#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "views/views.h"

namespace batchmill {
namespace {

Source::Traits joint_traits(const std::vector<SourcePtr>& parts) {
  Source::Traits traits;
  for (const auto& part : parts) traits = traits | part->traits();
  return traits;
}

class Concat final : public Source {
 public:
  Concat(std::vector<SourcePtr> parts, std::vector<uint64_t> bounds)
      : Source(parts.front()->schema(), bounds.back(), joint_traits(parts)),
        parts_(std::move(parts)),
        bounds_(std::move(bounds)),
        joined_(parts_.front()->joined(parts_)) {}

  Layout layout() const override {
    Layout layout;
    for (const auto& part : parts_) layout.append(part->layout());
    return layout;
  }

  void needs(Rows rows, Needs& needs) const override {
    for_each_run(rows, [&](const Source& part, Rows run) { part.needs(run, needs); });
  }

  // Sorting gives each part one call, however the rows are shuffled. Costly rows gain nothing by
  // it, and those of an open column could not be put back in order.
  void fill(Request request, Inputs& inputs, Columns out) const override {
    if (joined_) {
      joined_->fill(request, inputs, out);
      return;
    }
    if (traits().draws || std::ranges::any_of(schema(), &ColumnType::is_open)) {
      for_each_run(request.rows, [&](const Source& part, Rows run) {
        part.fill(request.take(run), inputs, out);
        if (inputs.crowded()) inputs.release();
      });
      return;
    }
    fill_ascending(schema(), request.rows, out, [&](Rows ascending, Columns columns) {
      for_each_run(ascending, [&](const Source& part, Rows run) {
        part.fill({run}, inputs, columns);
        if (inputs.crowded()) inputs.release();
      });
    });
  }

  std::string locate(uint64_t row) const override {
    const size_t part = part_of(bounds_, row);
    return parts_[part]->locate(row - bounds_[part]);
  }

  SourcePtr selected(const std::vector<Output>& outputs) const override {
    std::vector<SourcePtr> parts;
    for (const auto& part : parts_) {
      if (!parts.emplace_back(part->selected(outputs))) return nullptr;
    }
    return concat(std::move(parts));
  }

  std::vector<uint64_t> seams(bool gaps) const override {
    std::vector<uint64_t> all;
    for (size_t i = 0; i < parts_.size(); ++i) {
      for (const uint64_t seam : parts_[i]->seams(gaps)) all.push_back(bounds_[i] + seam);
    }
    return all;
  }

  void count_by_part(Rows runs, std::vector<uint64_t>& counts) const override {
    std::vector<std::vector<Range>> own(parts_.size());
    for (const Range run : runs) {
      const size_t part = part_of(bounds_, run.first);
      own[part].push_back({run.first - bounds_[part], run.count});
    }
    for (size_t i = 0; i < parts_.size(); ++i) parts_[i]->count_by_part(own[i], counts);
  }

 private:
  template <typename Visit>
  void for_each_run(Rows rows, const Visit& visit) const {
    std::vector<Range> run;
    size_t current = 0;
    for_each_part(bounds_, rows, [&](size_t part, Range range) {
      if (part != current && !run.empty()) visit(*parts_[current], std::exchange(run, {}));
      current = part;
      run.push_back(range);
    });
    if (!run.empty()) visit(*parts_[current], run);
  }

  std::vector<SourcePtr> parts_;
  std::vector<uint64_t> bounds_;
  SourcePtr joined_;
};

class Zip final : public Source {
 public:
  Zip(Schema schema, std::vector<SourcePtr> parts)
      : Source(std::move(schema), parts.front()->size(), joint_traits(parts)),
        parts_(std::move(parts)) {
    if (parts_.size() < 2) return;
    // Only which compressed part leads matters to `needs`, so plain parts are not asked.
    Layout heaviest;
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (!parts_[i]->traits().compressed) continue;
      if (Layout layout = parts_[i]->layout(); layout.outweighs(heaviest)) {
        heaviest = std::move(layout);
        leader_ = i;
      }
    }
  }

  Layout layout() const override {
    std::vector<Layout> layouts;
    layouts.reserve(parts_.size());
    size_t leader = 0;
    for (const auto& part : parts_) {
      layouts.push_back(part->layout());
      if (layouts.back().outweighs(layouts[leader])) leader = layouts.size() - 1;
    }
    for (size_t i = 0; i < layouts.size(); ++i) {
      if (i != leader) layouts[leader].add_side(layouts[i]);
    }
    return layouts[leader];
  }

  void needs(Rows rows, Needs& needs) const override {
    for (size_t i = 0; i < parts_.size(); ++i) {
      needs.as_side(i != leader_, [&] { parts_[i]->needs(rows, needs); });
    }
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    for (const auto& part : parts_) {
      part->fill(request, inputs, out.first(part->schema().size()));
      out = out.subspan(part->schema().size());
    }
  }

  std::string locate(uint64_t row) const override {
    std::string places;
    for (const auto& part : parts_) {
      if (!part->schema().empty()) places += (places.empty() ? "" : " with ") + part->locate(row);
    }
    return places;
  }

  SourcePtr joined(std::span<const SourcePtr> parts) const override {
    std::vector<std::vector<SourcePtr>> alike(parts_.size());
    for (const Zip* other : all_as<Zip>(parts)) {
      if (other->parts_.size() != parts_.size()) return nullptr;
      for (size_t i = 0; i < alike.size(); ++i) alike[i].push_back(other->parts_[i]);
    }
    std::vector<SourcePtr> wholes;
    for (const auto& own : alike) {
      if (own.empty() || !wholes.emplace_back(own.front()->joined(own))) return nullptr;
    }
    return zip(std::move(wholes));
  }

  std::vector<uint64_t> seams(bool gaps) const override {
    std::vector<uint64_t> all;
    for (const auto& part : parts_) std::ranges::copy(part->seams(gaps), std::back_inserter(all));
    std::ranges::sort(all);
    return all;
  }

  void count_by_part(Rows runs, std::vector<uint64_t>& counts) const override {
    for (const auto& part : parts_) part->count_by_part(runs, counts);
  }

 private:
  std::vector<SourcePtr> parts_;
  size_t leader_ = 0;
};

class RowNumbers final : public Source {
 public:
  // A constant for each run between `bounds`, or none.
  RowNumbers(std::vector<uint64_t> bounds, std::vector<uint64_t> constants)
      : Source({{"row", Scalar::kInt64, {}, 0, false, ""}}, bounds.back(), {}),
        bounds_(std::move(bounds)),
        constants_(std::move(constants)) {}

  Layout layout() const override { return Layout::plain(size(), 0); }
  void needs(Rows /*rows*/, Needs& /*needs*/) const override {}

  void fill(Request request, Inputs& /*inputs*/, Columns out) const override {
    for (const Range range : request.rows) {
      for (uint64_t row = range.first; row < range.end(); ++row) {
        out[0].values.push(constants_.empty() ? row : constants_[part_of(bounds_, row)]);
      }
    }
  }

  std::string locate(uint64_t row) const override { return message("row ", row); }

  SourcePtr joined(std::span<const SourcePtr> parts) const override {
    std::vector<uint64_t> bounds{0};
    std::vector<uint64_t> constants;
    for (const RowNumbers* part : all_as<RowNumbers>(parts)) {
      if (part->constants_.size() != 1) return nullptr;
      bounds.push_back(bounds.back() + part->size());
      constants.push_back(part->constants_.front());
    }
    return constants.empty() ? nullptr : std::make_shared<RowNumbers>(bounds, constants);
  }

 private:
  std::vector<uint64_t> bounds_;
  std::vector<uint64_t> constants_;
};

}  // namespace

SourcePtr concat(std::vector<SourcePtr> parts) {
  if (parts.size() == 1) return parts.front();
  std::vector<uint64_t> bounds{0};
  for (const auto& part : parts) bounds.push_back(bounds.back() + part->size());
  return std::make_shared<Concat>(std::move(parts), std::move(bounds));
}

SourcePtr zip(std::vector<SourcePtr> parts) {
  if (parts.size() == 1) return parts.front();
  Schema schema;
  for (const auto& part : parts) {
    schema.insert(schema.end(), part->schema().begin(), part->schema().end());
  }
  return std::make_shared<Zip>(std::move(schema), std::move(parts));
}

SourcePtr row_numbers(uint64_t size, std::optional<uint64_t> constant) {
  std::vector<uint64_t> constants(constant ? 1 : 0, constant.value_or(0));
  return std::make_shared<RowNumbers>(std::vector<uint64_t>{0, size}, std::move(constants));
}

}  // namespace batchmill
