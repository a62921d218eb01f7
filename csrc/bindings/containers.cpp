// Tar shards, and folders with a file for each row.
#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "records/tar/framing.h"
#include "records/tar/npy.h"
#include "records/tar/parser.h"
#include "records/whole_files.h"

namespace batchmill {
namespace {

SourcePtr files_source(const py::object& given, FilePtr contents, const py::object& labels,
                       const Schema& schema) {
  FileList list = file_list_of(given);
  list.owner = std::make_shared<py::object>(py::make_tuple(given, labels));
  return whole_files(std::move(list), std::move(contents), borrowed<int64_t>(labels), schema);
}

}  // namespace

void bind_containers(py::module_& module) {
  py::enum_<tar::FieldSpec::Kind>(module, "FieldKind")
      .value("key", tar::FieldSpec::Kind::kKey)
      .value("bytes", tar::FieldSpec::Kind::kBytes)
      .value("integer", tar::FieldSpec::Kind::kInteger)
      .value("npy", tar::FieldSpec::Kind::kNpy)
      .value("valid", tar::FieldSpec::Kind::kValid);
  py::class_<tar::FieldSpec>(module, "FieldSpec")
      .def(py::init<ColumnType, tar::FieldSpec::Kind, bool, std::optional<std::string>>(),
           py::arg("type"), py::arg("kind"), py::arg("casts") = false,
           py::arg("fallback") = py::none());
  module.def("tar_framing", &tar::framing);
  module.def("tar_parser", &tar::parser);
  module.def("npy_type", [](const py::object& member) {
    const tar::Npy npy = tar::read_npy(BorrowedBytes(member).bytes());
    return std::pair(name_of(npy.scalar), npy.shape);
  });
  module.attr("TAR_HAS_LINKS") = tar::kHasLinks;
  module.attr("TAR_IN_EVERY_ROW") = tar::kInEveryRow;
  module.attr("TAR_HAS_KEYS_APART") = tar::kHasKeysApart;

  module.def("whole_files", &files_source);
}

}  // namespace batchmill
