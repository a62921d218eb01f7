#include "bindings/callback.h"

#include <pybind11/stl.h>

#include "base/error.h"
#include "bindings/buffers.h"
#include "views/views.h"

namespace batchmill {
namespace {

using Flat = std::pair<py::array, std::vector<Int64Array>>;

void append(const ColumnType& type, const Flat& flat, uint64_t rows, Column& out) {
  const auto& [values, offsets] = flat;
  std::vector<std::span<const int64_t>> levels;
  levels.reserve(offsets.size());
  for (const Int64Array& ends : offsets) levels.push_back(span_of(ends));
  const auto items = static_cast<uint64_t>(values.shape(0));
  const auto bytes = static_cast<uint64_t>(values.nbytes());
  if (levels.size() != type.depth || bytes != items * type.item_bytes() ||
      !offsets_fit(levels, items, rows)) {
    throw SchemaMismatch(message("the offsets of ", quote(type.name), " do not fit its values"));
  }
  Column given;
  given.values.append({static_cast<const uint8_t*>(values.data()), bytes});
  for (size_t level = 0; level < levels.size(); ++level) {
    for (const int64_t end : levels[level]) given.offsets[level].push(end);
  }
  out.append_rows(type, given, 0, rows);
}

}  // namespace

SourcePtr python_callback(const SourcePtr& base, const Schema& schema, const py::function& function,
                          const py::object& explain) {
  const bool has_offsets = base->schema().at(0).depth > 0;
  return callback(base, schema, [=](Rows rows, Column given, Columns out) {
    py::object offsets = py::none();
    if (has_offsets) offsets = to_array<int64_t>(std::move(given.offsets[0]));
    try {
      const auto columns =
          function(to_array<uint8_t>(std::move(given.values)), offsets).cast<std::vector<Flat>>();
      for (size_t i = 0; i < out.size(); ++i) {
        append(schema[i], columns.at(i), count_rows(rows), out[i]);
      }
    } catch (const py::error_already_set& error) {
      if (error.trace()) PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
      if (!explain.is_none()) explain(error.value(), row_numbers_of(rows));
      throw;
    }
  });
}

}  // namespace batchmill
