#include <pybind11/stl.h>

#include "base/error.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/callback.h"
#include "bindings/gil.h"
#include "bindings/handover.h"
#include "engine/tasks.h"
#include "views/packing.h"
#include "views/views.h"

namespace batchmill {
namespace {

py::dict read(const Source& source, const Int64Array& numbers, const Handover& handover,
              const std::vector<uint64_t>& draws) {
  std::vector<Range> rows;
  for (const int64_t number : span_of(numbers)) {
    const auto row = static_cast<uint64_t>(number);
    if (row >= source.size()) throw std::out_of_range(message("there is no row ", number));
    add_rows(rows, {row, 1});
  }
  const auto with_gil = [&] { return handover.pack(read_batch(source, rows, {}, draws, true)); };
  if (source.traits().calls_back) return with_gil();
  Batch batch;
  try {
    interruptibly(
        [&](const auto& heed) { batch = read_batch(source, rows, std::cref(heed), draws); });
  } catch (const NeedsCaller&) {
    return with_gil();
  }
  return handover.pack(std::move(batch));
}

SourcePtr select_outputs(const SourcePtr& base,
                         const std::vector<std::pair<ColumnType, std::vector<size_t>>>& given) {
  std::vector<Output> outputs;
  outputs.reserve(given.size());
  for (const auto& [type, inputs] : given) outputs.push_back({type, inputs});
  return select(base, std::move(outputs));
}

SourcePtr subset_rows(SourcePtr base, const Int64Array& rows, int64_t step) {
  return subset(std::move(base), span_of(rows), step, std::make_shared<Int64Array>(rows));
}

// `given` is a views.windows.Windowing.
Windowing windowing_of(const Source& outline, py::handle given) {
  return {outline.seams(true),
          field<uint64_t>(given, "stride"),
          field<uint64_t>(given, "before"),
          field<uint64_t>(given, "after"),
          field<decltype(Windowing::offsets)>(given, "offsets"),
          field<std::vector<std::string>>(given, "pads"),
          field<bool>(given, "adds_axis")};
}

// Each part is its name, its rows, the base's rows, and contiguous int64 offsets or None.
SourcePtr segments_of(SourcePtr base, Schema schema, const py::list& given,
                      std::vector<uint64_t> sides) {
  std::vector<SegmentedPart> parts;
  for (const py::handle each : given) {
    const auto [name, rows, base_rows, offsets] =
        each.cast<std::tuple<std::string, uint64_t, uint64_t, py::object>>();
    parts.push_back({name, rows, base_rows,
                     offsets.is_none() ? std::span<const int64_t>() : borrowed<int64_t>(offsets)});
  }
  return segments(std::move(base), std::move(schema), std::move(parts), std::move(sides),
                  std::make_shared<py::list>(given));
}

std::vector<uint64_t> rows_by_part(const Source& outline) {
  const std::vector<uint64_t> seams = outline.seams(false);
  std::vector<Range> runs;
  for (size_t i = 1; i < seams.size(); ++i) {
    if (seams[i] > seams[i - 1]) runs.push_back({seams[i - 1], seams[i] - seams[i - 1]});
  }
  std::vector<uint64_t> counts;
  outline.count_by_part(runs, counts);
  return counts;
}

py::array seams_of(const Source& outline) {
  Buffer seams;
  for (const uint64_t seam : outline.seams(true)) seams.push(seam);
  return to_array<int64_t>(std::move(seams));
}

// The pack and the list of each piece.
py::tuple pieces_of_packs(const Packing& packing) {
  Buffer packs;
  Buffer lists;
  for (uint64_t pack = 0; pack < packing.packs(); ++pack) {
    for (const Packing::Piece& piece : packing.pieces_of({pack, 1})) {
      packs.push(pack);
      lists.push(piece.row);
    }
  }
  return py::make_tuple(to_array<int64_t>(std::move(packs)), to_array<int64_t>(std::move(lists)));
}

}  // namespace

void bind_sources(py::module_& module) {
  py::class_<Source, SourcePtr>(module, "Source")
      .def_property_readonly("size", &Source::size)
      .def("layout", &Source::layout)
      .def("rows_by_part", &rows_by_part)
      .def("seams", &seams_of)
      .def("locate", [](const Source& source, uint64_t row) {
        if (row >= source.size()) throw std::out_of_range(message("there is no row ", row));
        return to_text(source.locate(row));
      });

  module.def("read", &read, py::arg("source"), py::arg("rows"), py::arg("handover"),
             py::arg("draws") = std::vector<uint64_t>());
  module.def("concat", &concat);
  module.def("zip", &zip);
  module.def("select", &select_outputs);
  module.def("subset", &subset_rows);
  module.def("filtered", [](SourcePtr base, const py::object& bits) {
    return filtered(std::move(base), borrowed<uint64_t>(bits), std::make_shared<py::object>(bits));
  });
  module.def("hashed", &hashed);
  module.def("windows", [](SourcePtr base, Schema types, const Source& outline, py::handle plan) {
    return windows(std::move(base), std::move(types), windowing_of(outline, plan));
  });
  module.def("window_mask", [](Schema types, const Source& outline, py::handle plan) {
    return window_mask(std::move(types), windowing_of(outline, plan));
  });
  module.def("segments", &segments_of);
  module.def("scattered", &scattered);
  module.def("row_numbers", &row_numbers, py::arg("size"), py::arg("constant") = py::none());
  py::class_<Packing, std::shared_ptr<Packing>>(module, "Packing")
      .def(py::init([](py::handle lengths, const Int64Array& blocks, uint64_t length, bool split,
                       std::optional<uint32_t> of_long) {
        const auto given = borrowed<uint32_t>(lengths);
        return Packing({given.begin(), given.end()}, borrowed<uint64_t>(blocks), length, split,
                       of_long);
      }))
      .def("pieces", &pieces_of_packs);
  module.def("packs", &packs);
  module.def("recoded", &recoded);
  module.def("complete", &complete);
  module.def("callback", &python_callback);
  module.def("outline", &outline, py::arg("rows_by_part"), py::arg("gaps") = py::tuple());
  module.def("lengths", &lengths);
}

}  // namespace batchmill
