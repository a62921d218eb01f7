#include <pybind11/stl.h>

#include <deque>

#include <tuple>

#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/gil.h"
#include "records/example/encode.h"
#include "records/example/parser.h"
#include "records/example/survey.h"

namespace batchmill::example {
namespace {

AdviserPtr make_adviser(const std::vector<std::tuple<FeatureSpec, std::string, bool>>& features,
                        bool all_features, std::vector<std::shared_ptr<RecordFile>> files,
                        FramingPtr framing) {
  std::vector<Adviser::Asked> asked;
  asked.reserve(features.size());
  for (const auto& [spec, spelling, inferred] : features)
    asked.push_back({spec, spelling, inferred});
  return std::make_shared<Adviser>(std::move(asked), all_features, std::move(files),
                                   std::move(framing));
}

ParserPtr example_parser(std::vector<FeatureSpec> specs, AdviserPtr adviser, bool all_features) {
  return std::make_shared<ExampleParser>(std::move(specs), std::move(adviser), all_features);
}

// A Survey with its text decoded, and with places instead of record numbers.
struct SurveyedFeature {
  py::str name;
  bool is_list;
  uint64_t records;
  uint64_t fewest;
  uint64_t most;
  py::dict places;  // Where each dtype first occurs.
};

struct Surveyed {
  uint64_t records;
  bool foreign;
  py::str first_error;
  std::vector<SurveyedFeature> features;
};

Surveyed survey_file(const RecordFile& file, const Framing& framing,
                     const std::vector<std::pair<uint64_t, uint64_t>>& runs, const Stop& stop) {
  std::vector<Range> records;
  for (const auto& [first, count] : runs) {
    if (!inside(first, count, file.index().size())) throw std::out_of_range("no such records");
    add_rows(records, {first, count});
  }
  Survey found;
  without_gil([&] { found = survey(file, framing, records, stop); });

  std::vector<SurveyedFeature> features;
  for (const auto& [key, seen] : found.features) {
    py::dict places;
    for (const auto& [kind, record] : seen.first_record) {
      places[to_text(name_of(kind))] = to_text(file.locate(record));
    }
    features.push_back(
        {to_text(key.first), key.second, seen.records, seen.fewest, seen.most, places});
  }
  return {found.records, found.foreign, to_text(found.first_error.value_or("")),
          std::move(features)};
}

using GivenColumn = std::tuple<std::string, Kind, py::array, std::vector<Int64Array>>;

// The offsets are copied, so that no thread can change them between being checked and being used.
py::array encode(const std::vector<GivenColumn>& given, uint64_t rows) {
  std::vector<ColumnToWrite> columns;
  std::deque<std::vector<int64_t>> copies;
  for (const auto& [key, kind, values, offsets] : given) {
    const Bytes bytes(static_cast<const uint8_t*>(values.data()), values.nbytes());
    columns.push_back({key, kind, bytes, {}});
    for (const Int64Array& ends : offsets)
      columns.back().offsets.emplace_back(
          copies.emplace_back(ends.data(), ends.data() + ends.size()));
  }
  return to_array<uint8_t>(encode_records(columns, rows));
}

}  // namespace

void bind(py::module_& module) {
  py::enum_<Kind>(module, "Kind")
      .value("none", Kind::kNone)
      .value("bytes", Kind::kBytes)
      .value("float32", Kind::kFloat)
      .value("int64", Kind::kInt64);
  py::enum_<Encoding>(module, "Encoding")
      .value("raw", Encoding::kRaw)
      .value("zlib", Encoding::kZlib)
      .value("tensor", Encoding::kTensor);

  py::class_<FeatureSpec>(module, "FeatureSpec")
      .def(py::init([](ColumnType type, bool is_list, Kind kind) {
        FeatureSpec spec;
        spec.type = std::move(type);
        spec.is_list = is_list;
        spec.kind = kind;
        return spec;
      }))
      .def_readwrite("count", &FeatureSpec::count)
      .def_readwrite("fallback", &FeatureSpec::fallback)
      .def_readwrite("encoding", &FeatureSpec::encoding)
      .def_readwrite("item_values", &FeatureSpec::item_values)
      .def_readwrite("max_len", &FeatureSpec::max_len)
      .def_readwrite("has_companion", &FeatureSpec::has_companion)
      .def_readwrite("wraps", &FeatureSpec::wraps)
      .def_readwrite("pad", &FeatureSpec::pad);

  py::class_<SurveyedFeature>(module, "SurveyedFeature")
      .def_readonly("name", &SurveyedFeature::name)
      .def_readonly("is_list", &SurveyedFeature::is_list)
      .def_readonly("records", &SurveyedFeature::records)
      .def_readonly("fewest", &SurveyedFeature::fewest)
      .def_readonly("most", &SurveyedFeature::most)
      .def_readonly("places", &SurveyedFeature::places);
  py::class_<Surveyed>(module, "Survey")
      .def_readonly("records", &Surveyed::records)
      .def_readonly("foreign", &Surveyed::foreign)
      .def_readonly("first_error", &Surveyed::first_error)
      .def_readonly("features", &Surveyed::features);

  py::class_<Adviser, AdviserPtr>(module, "Adviser").def(py::init(&make_adviser));
  module.def("example_parser", &example_parser);
  module.def("survey", &survey_file);
  module.def("encode_records", &encode);
}

}  // namespace batchmill::example
