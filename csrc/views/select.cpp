#include "base/error.h"
#include "columns/cast.h"
#include "views/views.h"

namespace batchmill {
namespace {

// Rows are read and converted about this many bytes at a time, so that they stay in the cache.
constexpr uint64_t kTileBytes = 128 << 10;

uint64_t row_at(Rows rows, uint64_t position) {
  for (; position >= rows.front().count; rows = rows.subspan(1)) position -= rows.front().count;
  return rows.front().first + position;
}

class Select final : public Adapter {
 public:
  Select(const SourcePtr& source, std::vector<Output> outputs)
      : Adapter(source, schema_of(outputs), source->traits()), outputs_(std::move(outputs)) {
    std::vector<size_t> uses(base().schema().size());
    for (const Output& output : outputs_) {
      for (const size_t input : output.inputs) ++uses.at(input);
    }
    uint64_t row_bytes = 1;
    for (const Output& output : outputs_) {
      const size_t first = output.inputs.front();
      const ColumnType& input = base().schema()[first];
      direct_.push_back(output.inputs.size() == 1 && uses[first] == 1 &&
                        input.scalar == output.type.scalar);
      if (direct_.back()) continue;
      for (const size_t each : output.inputs) row_bytes += base().schema()[each].item_bytes();
    }
    tile_rows_ = std::max<uint64_t>(8, kTileBytes / row_bytes);
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    std::vector<Column> read(base().schema().size());
    for_each_tile(request, base().tile_size(inputs, tile_rows_), [&](Request tile) {
      fill_tile(tile, inputs, read, out);
      return tile_rows_;
    });
  }

 private:
  void fill_tile(Request tile, Inputs& inputs, Columns read, Columns out) const {
    // A column that needs no conversion is lent to the base, which appends to it.
    const auto swap_direct = [&] {
      for (size_t i = 0; i < outputs_.size(); ++i) {
        if (direct_[i]) std::swap(out[i], read[outputs_[i].inputs.front()]);
      }
    };
    for (Column& column : read) column.clear();
    swap_direct();
    base().fill(tile, inputs, read);
    swap_direct();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!direct_[i]) convert(outputs_[i], tile.rows, read, out[i]);
    }
  }

  void convert(const Output& output, Rows rows, Columns read, Column& out) const {
    const Column& first = read[output.inputs.front()];
    for (size_t level = 0; level < output.type.depth; ++level) {
      const auto ends = first.offsets[level].as<int64_t>();
      for (size_t i = 1; i < ends.size(); ++i) out.end_list(level, ends[i] - ends[i - 1]);
    }
    const Scalar scalar = output.type.scalar;
    const size_t stride = output.inputs.size();
    const size_t count = first.values.size() / size_of(base().schema()[output.inputs[0]].scalar);
    uint8_t* to = out.values.extend(count * stride * size_of(scalar));
    for (const size_t input : output.inputs) {
      const ColumnType& type = base().schema()[input];
      const Bytes values = read[input].values.bytes();
      if (const size_t done = cast(type.scalar, values, scalar, to, stride); done < count) {
        throw SchemaMismatch(message(locate(row_at(rows, row_of_value(type, read[input], done))),
                                     ": ", quote(type.name), " ",
                                     describe_misfit(type.scalar, values, done, scalar)));
      }
      to += size_of(scalar);
    }
  }

  static uint64_t row_of_value(const ColumnType& type, const Column& column, uint64_t value) {
    uint64_t position = value / type.item_values();
    for (size_t level = 0; level < type.depth; ++level) {
      position = part_of(column.offsets[level].as<uint64_t>(), position);
    }
    return position;
  }

  std::vector<Output> outputs_;
  std::vector<bool> direct_;
  uint64_t tile_rows_;
};

}  // namespace

SourcePtr select(const SourcePtr& base, std::vector<Output> outputs) {
  SourcePtr quicker = base->selected(outputs);
  return quicker ? quicker : converted(base, std::move(outputs));
}

SourcePtr converted(const SourcePtr& base, std::vector<Output> outputs) {
  return std::make_shared<Select>(base, std::move(outputs));
}

}  // namespace batchmill
