#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "bindings/tables.h"
#include "json/framing.h"
#include "json/parser.h"

namespace batchmill {

void bind_json(py::module_& module) {
  py::enum_<json::Seen>(module, "JsonSeen", py::arithmetic())
      .value("null", json::kNull)
      .value("bool", json::kBool)
      .value("natural", json::kNatural)
      .value("negative", json::kNegative)
      .value("above_int64", json::kAboveInt64)
      .value("float", json::kFloat)
      .value("string", json::kString)
      .value("list", json::kList)
      .value("object", json::kObject)
      .value("irregular", json::kIrregular);
  module.def("json_lines_framing", &json::lines_framing);
  using Given = std::tuple<std::vector<std::optional<std::string>>, py::object, bool, bool>;
  module.def("json_parser", [](const std::vector<Given>& given) {
    std::vector<json::Wanted> columns;
    columns.reserve(given.size());
    for (const auto& [path, output, as_text, rounds] : given)
      columns.push_back({path, tables::output_from(output), as_text, rounds});
    return json::parser(std::move(columns));
  });
}

}  // namespace batchmill
