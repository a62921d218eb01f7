#include "arrays/array_source.h"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "arrays/gather.h"
#include "arrays/planned_part.h"
#include "base/error.h"

namespace batchmill {
namespace {

// How a column is gathered, whichever file its rows come from.
struct Route {
  size_t row_size = 0;
  bool swapped = false;  // In some file.
  bool decoded = false;  // In some file, so items are gathered aside and then appended.
};

// Consecutive rows of one part, and the row of the batch where they start.
struct Run {
  size_t part;
  Range rows;
  uint64_t batch_row;
};

uint64_t total_rows(const std::vector<ArrayPart>& parts) {
  uint64_t rows = 0;
  for (const ArrayPart& part : parts) rows += part.rows;
  return rows;
}

bool any_filtered(const std::vector<ArrayPart>& parts) {
  return std::ranges::any_of(parts, [](const ArrayPart& part) {
    return std::ranges::any_of(part.columns, [](const auto& c) { return c.array->filtered(); });
  });
}

bool fits(const ArrayColumn& column, const ColumnType& type, uint64_t rows) {
  if (column.array->rows() != rows) return false;
  if (!column.decoder) return type.depth == 0 && column.slice.bytes() == type.item_bytes();
  const uint64_t size = column.decoder->item_size();
  return (size == 0 || size * column.split == column.slice.item_size) && type.depth <= 2 &&
         (type.depth == 2 || column.slice.items() * column.split == 1);
}

void decode_row(const ArrayColumn& column, const uint8_t* row, Decoding& decoding) {
  if (!column.decoder) return decoding.out.values.append({row, column.slice.bytes()});
  const uint64_t items = column.slice.items() * column.split;
  const uint64_t size = column.slice.item_size / std::max<uint64_t>(column.split, 1);
  for (uint64_t i = 0; i < items; ++i) {
    const uint64_t length = column.decoder->append({row + (i * size), size}, decoding);
    if (decoding.type.depth > 0) decoding.out.end_list(0, length);
  }
  if (decoding.type.depth > 1) decoding.out.end_list(1, items);
}

class ArraySource final : public Source {
 public:
  ArraySource(Schema types, std::vector<ArrayPart> parts)
      : Source(std::move(types), total_rows(parts), {.compressed = any_filtered(parts)}),
        parts_(std::move(parts)),
        routes_(schema().size()) {
    for (const ArrayPart& part : parts_) {
      bounds_.push_back(bounds_.back() + part.rows);
      route(part);
    }
    std::vector<size_t> row_sizes(routes_.size());
    std::ranges::transform(routes_, row_sizes.begin(), &Route::row_size);
    for (const ArrayPart& part : parts_) planned_.push_back(plan_part(part, row_sizes, plans_));
    for (const Plans& plans : plans_) {
      for (const CopyPlan& plan : plans) has_many_lanes_ |= plan.lanes.size() > 1;
    }
  }

  Layout layout() const override {
    Layout whole;
    for (size_t i = 0; i < parts_.size(); ++i) whole.append(layout_of(parts_[i], planned_[i]));
    return whole;
  }

  void needs(Rows rows, Needs& needs) const override {
    if (schema().empty() || (!traits().compressed && !needs.wants_extents())) return;
    std::vector<Run> runs = cut(rows);
    if (has_many_lanes_) sort(runs, true);
    PartNeeds reporter(needs);
    for (const Run& run : runs) reporter.add(planned_[run.part], run.rows);
  }

  void fill(Rows rows, Inputs& inputs, Columns out) const override {
    const std::vector<Run> runs = cut(rows);
    const uint64_t count = count_rows(rows);
    std::vector<Buffer> aside(routes_.size());
    std::vector<Target> targets;
    targets.reserve(routes_.size());
    for (size_t i = 0; i < routes_.size(); ++i) {
      size_t size = 0;
      if (__builtin_mul_overflow(count, routes_[i].row_size, &size)) throw std::bad_alloc();
      Buffer& buffer = routes_[i].decoded ? aside[i] : out[i].values;
      targets.push_back({buffer.extend(size), routes_[i].row_size});
    }

    const bool by_row = has_many_lanes_ || (traits().compressed && !inputs.prepared());
    if (by_row || plans_.size() > 1) {
      std::vector<Run> sorted = runs;
      sort(sorted, by_row);
      gather_runs(sorted, inputs, targets);
    } else {
      gather_runs(runs, inputs, targets);
    }

    for (size_t i = 0; i < routes_.size(); ++i) {
      if (routes_[i].swapped) swap(i, runs, targets[i]);
      if (routes_[i].decoded) decode(i, runs, targets[i], {schema()[i], inputs, out[i]});
    }
  }

  std::string locate(uint64_t row) const override {
    const size_t part = part_of(bounds_, row);
    return message(parts_[part].name, ", row ", row - bounds_[part]);
  }

 private:
  void route(const ArrayPart& part) {
    if (part.columns.size() != routes_.size()) throw std::invalid_argument("columns are missing");
    for (size_t i = 0; i < routes_.size(); ++i) {
      const ArrayColumn& column = part.columns[i];
      if (!fits(column, schema()[i], part.rows)) {
        throw std::invalid_argument(message("column ", schema()[i].name, " does not fit its type"));
      }
      routes_[i].row_size = std::max<size_t>(routes_[i].row_size, column.slice.bytes());
      routes_[i].swapped |= column.swap_width > 1;
      routes_[i].decoded |= column.decoder != nullptr;
    }
  }

  std::vector<Run> cut(Rows rows) const {
    std::vector<Run> runs;
    runs.reserve(rows.size());
    uint64_t batch_row = 0;
    for_each_part(bounds_, rows, [&](size_t part, Range range) {
      runs.push_back({part, range, std::exchange(batch_row, batch_row + range.count)});
    });
    return runs;
  }

  // Brings together the runs that share plans, and if `by_row` those that share chunks.
  void sort(std::vector<Run>& runs, bool by_row) const {
    std::ranges::sort(runs, {}, [&](const Run& run) {
      const auto plans = reinterpret_cast<uintptr_t>(planned_[run.part].plans);
      return std::pair(plans, by_row ? bounds_[run.part] + run.rows.first : 0);
    });
  }

  void gather_runs(std::span<const Run> runs, Inputs& inputs, std::span<const Target> to) const {
    std::vector<Segment> segments;
    while (!runs.empty()) {
      const Plans* const plans = planned_[runs[0].part].plans;
      size_t alike = 1;
      while (alike < runs.size() && planned_[runs[alike].part].plans == plans) ++alike;
      segments.resize(alike);
      for (size_t array = 0; array < plans->size(); ++array) {
        for (size_t i = 0; i < alike; ++i) {
          segments[i] = {planned_[runs[i].part].arrays[array], runs[i].rows, runs[i].batch_row};
        }
        gather((*plans)[array], segments, inputs, to);
      }
      runs = runs.subspan(alike);
    }
  }

  void swap(size_t index, std::span<const Run> runs, Target target) const {
    for (const Run& run : runs) {
      const ArrayColumn& column = parts_[run.part].columns[index];
      uint8_t* const first = target.data + (run.batch_row * target.row_size);
      const uint64_t bytes = column.slice.bytes();
      const uint64_t together = bytes == target.row_size ? run.rows.count : 1;
      for (uint64_t row = 0; row < run.rows.count; row += together) {
        swap_bytes({first + (row * target.row_size), together * bytes}, column.swap_width);
      }
    }
  }

  void decode(size_t index, std::span<const Run> runs, Target gathered, Decoding decoding) const {
    for (const Run& run : runs) {
      if (decoding.inputs.crowded()) decoding.inputs.release();
      const ArrayColumn& column = parts_[run.part].columns[index];
      for (uint64_t i = 0; i < run.rows.count; ++i) {
        try {
          decode_row(column, gathered.data + ((run.batch_row + i) * gathered.row_size), decoding);
        } catch (Error& error) {
          error.at(message(locate(bounds_[run.part] + run.rows.first + i), ", column ",
                           quote(decoding.type.name)));
          throw;
        }
      }
    }
  }

  std::vector<ArrayPart> parts_;
  std::vector<uint64_t> bounds_{0};
  std::vector<Route> routes_;
  std::set<Plans> plans_;
  std::vector<PlannedPart> planned_;
  bool has_many_lanes_ = false;
};

}  // namespace

SourcePtr array_source(Schema schema, std::vector<ArrayPart> parts) {
  return std::make_shared<ArraySource>(std::move(schema), std::move(parts));
}

}  // namespace batchmill
