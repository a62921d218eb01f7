#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/gil.h"
#include "bindings/tables.h"
#include "tables/arrow/exported.h"
#include "tables/arrow/ipc.h"
#include "tables/kernels.h"
#include "tables/parquet/pages.h"
#include "tables/table_source.h"

namespace batchmill::tables {
namespace {

// `given` is a formats.tables.types.Storage.
Leaf leaf_from(py::handle given) {
  Leaf leaf{{}, field<Leaf::Layout>(given, "layout"), field<uint64_t>(given, "width")};
  for (const auto& [kind, size] :
       field<std::vector<std::pair<Leaf::Step::Kind, uint64_t>>>(given, "steps")) {
    leaf.steps.push_back({kind, size});
  }
  return leaf;
}

// Each column is its output, its storage, and the rest of a TableColumn.
SourcePtr table_from(const std::vector<std::pair<std::string, uint64_t>>& named,
                     const py::list& given) {
  std::vector<TableFile> files;
  files.reserve(named.size());
  for (const auto& [path, rows] : named) files.push_back({path, rows});
  std::vector<TableColumn> columns;
  for (const py::handle each : given) {
    const auto [output, storage, conversion, may_fail, pieces] =
        each.cast<std::tuple<py::object, py::object, Conversion, bool, std::vector<PiecesPtr>>>();
    columns.push_back({output_from(output), leaf_from(storage), conversion, may_fail, pieces});
  }
  return table_source(std::move(files), std::move(columns));
}

// Decodes every piece, and gives what is wrong with each that is damaged.
py::list faults_in(const Pieces& pieces, const Stop& stop) {
  std::vector<std::string> faults;
  without_gil([&] {
    Opened opened;
    for (size_t piece = 0; piece + 1 < pieces.bounds().size(); ++piece) {
      Inputs inputs([&] { stop.throw_if_requested(); });
      try {
        inputs.run([&] { pieces.open(piece, inputs, opened); });
      } catch (const Error& error) {
        faults.emplace_back(error.what());
      }
    }
  });
  py::list texts;
  for (const std::string& fault : faults) texts.append(to_text(fault));
  return texts;
}

void bind_parquet(py::module_& module) {
  using namespace parquet;
  py::class_<Stored>(module, "ParquetLeaf")
      .def_property_readonly("physical",
                             [](const Stored& leaf) { return static_cast<int>(leaf.physical); })
      .def_readonly("width", &Stored::width)
      .def_property_readonly("lists", [](const Stored& leaf) { return leaf.filled.size(); });
  py::class_<Footer, FooterPtr>(module, "ParquetFooter")
      .def(py::init([](const py::object& thrift) {
        return std::make_shared<Footer>(BorrowedBytes(thrift).bytes());
      }))
      .def_readonly("leaves", &Footer::leaves)
      .def_readonly("rows", &Footer::rows)
      .def_property_readonly("schema",
                             [](const Footer& footer) { return py::bytes(footer.schema); })
      .def("missing",
           [](const Footer& footer) {
             std::vector<std::pair<int, int>> levels(footer.leaves.size());
             for (size_t i = 0; i < footer.chunks.size(); ++i) {
               levels[i % levels.size()].first |= footer.chunks[i].has_missing;
               levels[i % levels.size()].second |= footer.chunks[i].may_have_missing;
             }
             return levels;
           })
      .def("codec", [](const Footer& footer, size_t leaf) {
        return footer.rows.empty() ? 0 : static_cast<int>(footer.chunks.at(leaf).codec);
      });
  module.def(
      "find_pages", [](const File& file, const Footer& footer, size_t leaf, const Stop& stop) {
        std::vector<PageRun> runs;
        without_gil([&] { runs = find_pages(file, footer, leaf, stop); });
        return py::bytes(reinterpret_cast<const char*>(runs.data()), runs.size() * sizeof(PageRun));
      });
  py::class_<Pages, Pieces, std::shared_ptr<Pages>>(module, "ParquetPages",
                                                    py::multiple_inheritance())
      .def(py::init([](FilePtr file, FooterPtr footer, size_t leaf, const std::string& table) {
        std::vector<PageRun> runs(table.size() / sizeof(PageRun));
        std::ranges::copy(as_bytes(table).first(runs.size() * sizeof(PageRun)),
                          reinterpret_cast<uint8_t*>(runs.data()));
        return std::make_shared<Pages>(std::move(file), std::move(footer), leaf, std::move(runs));
      }))
      .def("is_checked", [](const Pages& pages) {
        bool is_checked = false;
        Inputs inputs;
        without_gil([&] { inputs.run([&] { is_checked = pages.is_checked(inputs); }); });
        return is_checked;
      });
}

void bind_arrow(py::module_& module) {
  using namespace arrow;
  py::class_<Batches, BatchesPtr>(module, "ArrowBatches")
      .def(py::init([](FilePtr file, const std::string& messages) {
        return read_messages(std::move(file), as_bytes(messages));
      }))
      .def(py::init([](const py::list& capsules) {
        auto batches = std::make_shared<Batches>();
        batches->owner = std::make_shared<py::list>(capsules);
        for (const py::handle capsule : capsules)
          add_exported(*capsule.cast<py::capsule>().get_pointer<Exported>(), *batches);
        return batches;
      }))
      .def_property_readonly("rows", [](const Batches& batches) { return batches.bounds.back(); })
      .def_property_readonly("codec",
                             [](const Batches& batches) {
                               auto codec = Batches::Codec::kNone;
                               for (const Batches::Place& place : batches.buffers)
                                 codec = std::max(codec, place.codec);
                               return static_cast<int>(codec);
                             })
      .def("missing",
           [](const Batches& batches) {
             std::vector<bool> fields(batches.fields);
             for (size_t i = 0; i < batches.arrays.size(); ++i) {
               const Batches::Array& array = batches.arrays[i];
               const bool in_dictionary = array.dictionary != Batches::kNoDictionary &&
                                          batches.dictionaries[array.dictionary].nulls > 0;
               if (array.nulls > 0 || in_dictionary) fields[i % batches.fields] = true;
             }
             return fields;
           })
      .def("leaf", [](BatchesPtr batches, py::handle storage, std::vector<size_t> path,
                      uint64_t index_width) {
        return leaf_of(std::move(batches), leaf_from(storage), std::move(path), index_width);
      });
  module.def("find_messages", [](const File& file, const Stop& stop) {
    Buffer found;
    without_gil([&] { found = find_messages(file, stop); });
    return py::bytes(as_text(found.bytes()));
  });
}

}  // namespace

Output output_from(py::handle given) {
  Output output{field<ColumnType>(given, "type"),
                field<std::optional<size_t>>(given, "flag"),
                field<std::vector<std::string>>(given, "required"),
                field<std::string>(given, "stand_in"),
                {}};
  if (const py::object shaping = given.attr("shaping"); !shaping.is_none()) {
    output.shaping = {field<std::vector<uint64_t>>(shaping, "dims"),
                      field<std::string>(shaping, "fallback"), field<uint64_t>(shaping, "group"),
                      field<uint64_t>(shaping, "max_len"), field<std::string>(shaping, "pad")};
  }
  return output;
}

void bind(py::module_& module) {
  py::enum_<Leaf::Step::Kind>(module, "TableStep")
      .value("struct", Leaf::Step::Kind::kStruct)
      .value("list", Leaf::Step::Kind::kList)
      .value("fixed_list", Leaf::Step::Kind::kFixedList);
  py::enum_<Leaf::Layout>(module, "TableLayout")
      .value("bits", Leaf::Layout::kBits)
      .value("fixed", Leaf::Layout::kFixed)
      .value("strings", Leaf::Layout::kStrings)
      .value("views", Leaf::Layout::kViews)
      .value("nulls", Leaf::Layout::kNulls);
  py::enum_<Conversion::Kind>(module, "StoredAs")
      .value("numbers", Conversion::Kind::kNumbers)
      .value("int96", Conversion::Kind::kInt96)
      .value("decimals", Conversion::Kind::kDecimals)
      .value("big_endian_decimals", Conversion::Kind::kBigEndianDecimals);
  py::class_<Conversion>(module, "Conversion")
      .def(py::init(
          [](Conversion::Kind kind, std::string_view from, int64_t factor, int32_t scale,
             bool rounds) { return Conversion{kind, scalar_named(from), factor, scale, rounds}; }));
  py::class_<Pieces, PiecesPtr>(module, "Pieces").def("faults", &faults_in);
  module.attr("MOST_TABLE_STEPS") = kMostSteps;
  module.def("table", &table_from);
  bind_parquet(module);
  bind_arrow(module);
}

}  // namespace batchmill::tables
