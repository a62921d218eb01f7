#include "columns/shaping.h"

#include <functional>
#include <numeric>

#include "base/error.h"
#include "base/rows.h"
#include "columns/batch.h"

namespace batchmill {
namespace {

class Shaper {
 public:
  Shaper(const Shaping& shaping, Column& from, size_t width, Column& out)
      : shaping_(shaping), from_(from), width_(width), out_(out) {}

  // Appends these lists of the level that `dims[axis]` is for, or past the last these values.
  void append_items(size_t axis, Range lists) {
    if (axis == shaping_.dims.size()) return copy(lists);
    const auto ends = from_.offsets[shaping_.dims.size() - 1 - axis].as<uint64_t>();
    for (uint64_t at = lists.first; at < lists.end();) {
      const uint64_t first = at;
      while (at < lists.end() && ends[at + 1] - ends[at] == shaping_.dims[axis]) ++at;
      append_items(axis + 1, {ends[first], ends[at] - ends[first]});
      if (at == lists.end()) break;
      if (const uint64_t length = ends[at + 1] - ends[at];
          length > 0 || shaping_.fallback.empty()) {
        throw SchemaMismatch(message("it has a list of ", length, ", but the schema expects ",
                                     shaping_.dims[axis], ". Read it as a bm.VarLen"));
      }
      const size_t size = values_from(axis) * width_;
      const Bytes unit =
          as_bytes(shaping_.fallback).first(std::min(size, shaping_.fallback.size()));
      if (size > 0) repeat_value(unit, size / unit.size(), out_.values.extend(size));
      ++at;
    }
  }

  void append_lists(std::span<const uint64_t> ends) {
    for (size_t i = 1; i < ends.size(); ++i) {
      const uint64_t length = ends[i] - ends[i - 1];
      if (length % shaping_.group != 0) {
        throw SchemaMismatch(message("it has ", length, " values, but the schema expects a ",
                                     "multiple of ", shaping_.group));
      }
      const uint64_t items = std::min(length / shaping_.group, shaping_.max_len);
      append_items(0, {ends[i - 1], items * shaping_.group});
      if (shaping_.pad.empty()) {
        out_.end_list(0, items);
      } else {
        const uint64_t more = (shaping_.max_len - items) * shaping_.group * values_from(0);
        repeat_value(as_bytes(shaping_.pad), more, out_.values.extend(more * width_));
      }
    }
  }

 private:
  uint64_t values_from(size_t axis) const {
    const auto dims = std::span(shaping_.dims).subspan(axis);
    return std::accumulate(dims.begin(), dims.end(), uint64_t{1}, std::multiplies());
  }

  void copy(Range values) {
    if (values.count == 0) return;
    if (out_.values.size() == 0 && values.count * width_ == from_.values.size()) {
      std::swap(out_.values, from_.values);
    } else {
      out_.values.append(
          from_.values.bytes().subspan(values.first * width_, values.count * width_));
    }
  }

  const Shaping& shaping_;
  Column& from_;
  size_t width_;
  Column& out_;
};

}  // namespace

void Shaping::apply(Column& from, size_t depth, size_t width, uint64_t rows, Column& out) const {
  Shaper shaper(*this, from, width, out);
  if (depth == dims.size()) return shaper.append_items(0, {0, rows});
  shaper.append_lists(from.offsets[dims.size()].as<uint64_t>());
  for (size_t level = dims.size() + 1, to = pad.empty() ? 1 : 0; level < depth; ++level, ++to) {
    const auto ends = from.offsets[level].as<uint64_t>();
    for (size_t i = 1; i < ends.size(); ++i) out.end_list(to, ends[i] - ends[i - 1]);
  }
}

}  // namespace batchmill
