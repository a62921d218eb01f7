#include <pybind11/stl.h>

#include "base/error.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/callback.h"
#include "bindings/gil.h"
#include "bindings/packer.h"
#include "engine/tasks.h"
#include "sources/views.h"

namespace batchmill {
namespace {

py::dict read(const Source& source, const Int64Array& numbers, const Packer& packer) {
  std::vector<Range> rows;
  for (const int64_t number : span_of(numbers)) {
    const auto row = static_cast<uint64_t>(number);
    if (row >= source.size()) throw std::out_of_range(message("there is no row ", number));
    add_rows(rows, {row, 1});
  }
  if (source.traits().calls_back) return packer.pack(read_batch(source, rows));
  Batch batch;
  without_gil([&] { batch = read_batch(source, rows); });
  return packer.pack(std::move(batch));
}

SourcePtr select_outputs(const SourcePtr& base,
                         const std::vector<std::pair<ColumnType, std::vector<size_t>>>& given) {
  std::vector<Output> outputs;
  outputs.reserve(given.size());
  for (const auto& [type, inputs] : given) outputs.push_back({type, inputs});
  return select(base, std::move(outputs));
}

SourcePtr subset_rows(SourcePtr base, const Int64Array& rows) {
  return subset(std::move(base), span_of(rows), std::make_shared<Int64Array>(rows));
}

}  // namespace

void bind_sources(py::module_& module) {
  py::class_<Source, SourcePtr>(module, "Source")
      .def_property_readonly("size", &Source::size)
      .def("layout", &Source::layout)
      .def("locate", [](const Source& source, uint64_t row) {
        if (row >= source.size()) throw std::out_of_range(message("there is no row ", row));
        return to_text(source.locate(row));
      });

  module.def("read", &read);
  module.def("concat", &concat);
  module.def("zip", &zip);
  module.def("select", &select_outputs);
  module.def("subset", &subset_rows);
  module.def("windows", &windows);
  module.def("row_numbers", &row_numbers);
  module.def("callback", &callback);
}

}  // namespace batchmill
