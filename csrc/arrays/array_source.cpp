#include "arrays/array_source.h"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "arrays/gather.h"
#include "arrays/part_recipe.h"
#include "base/error.h"
#include "views/views.h"

namespace batchmill {
namespace {

// How a column is gathered, whichever file its rows come from.
struct Route {
  size_t input = 0;  // The first, for a stack.
  size_t row_size = 0;
  bool swapped = false;  // In some file.
  bool decoded = false;  // In some file, so items are gathered aside and then appended.
};

uint64_t total_rows(const std::vector<ArrayPart>& parts) {
  uint64_t rows = 0;
  for (const ArrayPart& part : parts) rows += part.rows;
  return rows;
}

Source::Traits traits_of(const std::vector<ArrayPart>& parts) {
  Source::Traits traits;
  for (const ArrayPart& part : parts) {
    for (const ArrayColumn& column : part.columns) {
      const bool refers = column.decoder && column.decoder->refers_afar();
      traits = traits | Source::Traits{.compressed = column.array->filtered(),
                                       .remote = refers || column.array->remote(),
                                       .refers = refers};
    }
  }
  return traits;
}

bool fits(const ArrayColumn& column, const ColumnType& type, uint64_t rows) {
  if (column.array->rows() != rows) return false;
  if (!column.decoder) return type.depth == 0 && column.slice.bytes() == type.item_bytes();
  if (column.decoder->is_elementwise()) return type.depth == 0;
  const uint64_t size = column.decoder->item_size();
  return (size == 0 || size * column.split == column.slice.item_size) && type.depth <= 2 &&
         (type.depth == 2 || column.slice.items() * column.split == 1);
}

void decode_row(const ArrayColumn& column, const uint8_t* row, Decoding& decoding) {
  if (!column.decoder) return decoding.out.values.append({row, column.slice.bytes()});
  if (column.decoder->is_elementwise()) {
    column.decoder->append({row, column.slice.bytes()}, decoding);
    return;
  }
  const uint64_t items = column.slice.items() * column.split;
  const uint64_t size = column.slice.item_size / std::max<uint64_t>(column.split, 1);
  for (uint64_t i = 0; i < items; ++i) {
    const uint64_t length = column.decoder->append({row + (i * size), size}, decoding);
    if (decoding.type.depth > 0) decoding.out.end_list(0, length);
  }
  if (decoding.type.depth > 1) decoding.out.end_list(1, items);
}

bool is_as_stored(const Output& output, const Schema& stored) {
  return output.inputs.size() == 1 && stored.at(output.inputs[0]).scalar == output.type.scalar;
}

class ArraySource final : public Source {
 public:
  // The parts have the columns of `stored`, and each output is one that `can_gather` allows.
  ArraySource(Schema stored, std::vector<ArrayPart> parts, const std::vector<Output>& outputs,
              bool is_selection)
      : Source(schema_of(outputs), total_rows(parts), traits_of(parts)),
        stored_(std::move(stored)),
        parts_(std::move(parts)),
        is_selection_(is_selection) {
    std::vector<Placement> placements;
    for (const Output& output : outputs) route(output, placements);
    std::ranges::sort(placements, {}, &Placement::input);
    for (const ArrayPart& part : parts_) {
      bounds_.push_back(bounds_.back() + part.rows);
      part_recipes_.push_back(recipe_for(part, placements, recipes_));
    }
    for (const Recipes& recipes : recipes_) {
      for (const Recipe& recipe : recipes) has_many_lanes_ |= recipe.lanes.size() > 1;
    }
  }

  Layout layout() const override {
    if (parts_.size() == 1 && size() > 0) return layout_of(parts_[0], part_recipes_[0]);
    Layout whole;
    for (size_t i = 0; i < parts_.size(); ++i) whole.append(layout_of(parts_[i], part_recipes_[i]));
    return whole;
  }

  void needs(Rows rows, Needs& needs) const override {
    if (needs.first_round() != nullptr) return needs_of_references(rows, needs);
    if (schema().empty() || (!traits().compressed && !needs.wants_extents())) return;
    std::vector<Run> runs = cut(rows);
    if (has_many_lanes_) sort(runs, true);
    PartNeeds reporter(needs);
    for (const Run& run : runs) reporter.add(part_recipes_[run.part], run.rows);
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    const std::vector<Run> runs = cut(request.rows);
    const uint64_t count = count_rows(request.rows);
    std::vector<Buffer> aside(routes_.size());
    std::vector<Target> targets;
    targets.reserve(routes_.size());
    for (size_t i = 0; i < routes_.size(); ++i) {
      size_t size = 0;
      if (__builtin_mul_overflow(count, routes_[i].row_size, &size)) throw std::bad_alloc();
      Buffer& buffer = routes_[i].decoded ? aside[i] : out[i].values;
      targets.push_back({buffer.extend(size), routes_[i].row_size, size});
    }

    const bool by_row = has_many_lanes_ || must_load(inputs);
    if (by_row || recipes_.size() > 1) {
      std::vector<Run> sorted = runs;
      sort(sorted, by_row);
      gather(part_recipes_, sorted, inputs, targets);
    } else {
      gather(part_recipes_, runs, inputs, targets);
    }

    for (size_t i = 0; i < routes_.size(); ++i) {
      const size_t input = routes_[i].input;
      if (routes_[i].swapped) swap(input, runs, targets[i]);
      if (routes_[i].decoded) decode(input, runs, targets[i], {stored_[input], inputs, out[i]});
    }
  }

  std::string locate(uint64_t row) const override {
    const size_t part = part_of(bounds_, row);
    return message(parts_[part].name, ", row ", row - bounds_[part]);
  }

  // The gather stacks and casts what it can, and hands on the inputs of the other outputs.
  SourcePtr selected(const std::vector<Output>& outputs) const override {
    if (is_selection_) return nullptr;
    std::vector<Output> gathered;
    std::vector<Output> rest;
    bool gathers_all = true;
    for (const Output& output : outputs) {
      Output& later = rest.emplace_back(Output{output.type, {}});
      const auto hand_on = [&](Output column) {
        later.inputs.push_back(gathered.size());
        gathered.push_back(std::move(column));
      };
      if (can_gather(output)) {
        hand_on(output);
      } else {
        gathers_all = false;
        for (const size_t input : output.inputs) hand_on({stored_[input], {input}});
      }
    }
    const SourcePtr source = std::make_shared<ArraySource>(stored_, parts_, gathered, true);
    return gathers_all ? source : converted(source, std::move(rest));
  }

 private:
  // Gathers each column of references by itself, as the bytes that it is.
  void needs_of_references(Rows rows, Needs& needs) const {
    if (!traits().refers) return;
    const std::vector<Run> runs = cut(rows);
    for (const Route& route : routes_) {
      for (const Run& run : runs) {
        const ArrayColumn& column = parts_[run.part].columns[route.input];
        if (!column.decoder || !column.decoder->refers_afar()) continue;
        const size_t row_size = column.slice.bytes();
        const Scalar scalar = stored_[route.input].scalar;
        const PlacedSlice placed{&column.slice, {route.input, 0, 0, row_size, {scalar, scalar}}};
        const Recipes recipes{make_recipe(*column.array, {&placed, 1})};
        const PartRecipe part{&recipes, {column.array.get()}, 0};
        const Run alone{0, run.rows, 0};
        Buffer items(run.rows.count * row_size);
        const Target target{items.data(), row_size, items.size()};
        gather({&part, 1}, {&alone, 1}, *needs.first_round(), {&target, 1});
        const size_t size = column.decoder->item_size();
        for (size_t at = 0; at < items.size(); at += size) {
          column.decoder->needs(items.bytes().subspan(at, size), stored_[route.input], needs);
        }
      }
    }
  }

  bool can_gather(const Output& output) const {
    if (is_as_stored(output, stored_)) return true;
    return std::ranges::all_of(output.inputs,
                               [&](size_t input) { return can_stack(input, output.type.scalar); });
  }

  // It takes one plain number a row, as in a table. Bools that stay bools are left to `cast`, which
  // makes each byte 0 or 1.
  bool can_stack(size_t input, Scalar to) const {
    const Scalar from = stored_.at(input).scalar;
    const auto is_plain = [&](const ArrayPart& part) {
      const ArrayColumn& column = part.columns[input];
      return !column.decoder && column.swap_width <= 1 && column.array->complete();
    };
    return stored_[input].item_values() == 1 && std::ranges::all_of(parts_, is_plain) &&
           (from == to ? from != Scalar::kBool : RowCast::exists(from, to));
  }

  void route(const Output& output, std::vector<Placement>& placements) {
    Route route{.input = output.inputs.at(0)};
    for (const ArrayPart& part : parts_) {
      const ArrayColumn& column = part.columns[route.input];
      route.row_size = std::max<size_t>(route.row_size, column.slice.bytes());
      route.swapped |= column.swap_width > 1;
      route.decoded |= column.decoder != nullptr;
    }
    if (!is_as_stored(output, stored_)) route.row_size = output.type.item_bytes();
    const Scalar scalar = output.type.scalar;
    for (size_t offset = 0; const size_t input : output.inputs) {
      placements.push_back(
          {input, routes_.size(), offset, route.row_size, {stored_[input].scalar, scalar}});
      offset += size_of(scalar);
    }
    routes_.push_back(route);
  }

  // Fields are set one by one, because copying a struct that was just built stalls the processor.
  std::vector<Run> cut(Rows rows) const {
    std::vector<Run> runs;
    runs.reserve(rows.size());
    uint64_t batch_row = 0;
    for_each_part(bounds_, rows, [&](size_t part, Range range) {
      Run& run = runs.emplace_back();
      run.part = part;
      run.rows.first = range.first;
      run.rows.count = range.count;
      run.batch_row = std::exchange(batch_row, batch_row + range.count);
    });
    return runs;
  }

  // Brings together the runs that share recipes, and if `by_row` those that share chunks.
  void sort(std::vector<Run>& runs, bool by_row) const {
    std::ranges::sort(runs, {}, [&](const Run& run) {
      const auto recipes = reinterpret_cast<uintptr_t>(part_recipes_[run.part].recipes);
      return std::pair(recipes, by_row ? bounds_[run.part] + run.rows.first : 0);
    });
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

  Schema stored_;
  std::vector<ArrayPart> parts_;
  bool is_selection_;  // Otherwise the outputs are the stored columns.
  std::vector<uint64_t> bounds_{0};
  std::vector<Route> routes_;
  std::set<Recipes> recipes_;
  std::vector<PartRecipe> part_recipes_;
  bool has_many_lanes_ = false;
};

}  // namespace

SourcePtr array_source(Schema schema, std::vector<ArrayPart> parts) {
  for (const ArrayPart& part : parts) {
    if (part.columns.size() != schema.size()) throw std::invalid_argument("columns are missing");
    for (size_t i = 0; i < schema.size(); ++i) {
      part.columns[i].array->check_rows();
      if (!fits(part.columns[i], schema[i], part.rows)) {
        throw std::invalid_argument(message("column ", schema[i].name, " does not fit its type"));
      }
    }
  }
  std::vector<Output> outputs(schema.size());
  for (size_t i = 0; i < schema.size(); ++i) outputs[i] = {schema[i], {i}};
  return std::make_shared<ArraySource>(std::move(schema), std::move(parts), outputs, false);
}

}  // namespace batchmill
