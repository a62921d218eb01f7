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

template <typename T>
std::span<const T> borrowed(const py::handle& list, const char* name) {
  const Bytes bytes = BorrowedBytes(list.attr(name)).bytes();
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

// `given` is a Python FileList, which never changes. Without `remote`, its files are local.
SourcePtr files_source(const py::object& given, FilePtr remote, const Schema& schema) {
  FileList list{borrowed<uint8_t>(given, "paths"),        borrowed<uint64_t>(given, "ends"),
                borrowed<uint64_t>(given, "bounds"),      borrowed<int64_t>(given, "times"),
                given.attr("folder").cast<std::string>(), std::make_shared<py::object>(given)};
  FilePtr contents = remote ? std::move(remote) : joined(list);
  return whole_files(std::move(list), std::move(contents), borrowed<int64_t>(given, "labels"),
                     schema);
}

}  // namespace

void bind_containers(py::module_& module) {
  py::enum_<tar::FieldSpec::Kind>(module, "FieldKind")
      .value("key", tar::FieldSpec::Kind::kKey)
      .value("bytes", tar::FieldSpec::Kind::kBytes)
      .value("integer", tar::FieldSpec::Kind::kInteger)
      .value("npy", tar::FieldSpec::Kind::kNpy);
  py::class_<tar::FieldSpec>(module, "FieldSpec")
      .def(py::init<ColumnType, tar::FieldSpec::Kind, bool>(), py::arg("type"), py::arg("kind"),
           py::arg("casts") = false);
  module.def("tar_framing", &tar::framing);
  module.def("tar_parser", &tar::parser);
  module.def("npy_type", [](const py::object& member) {
    const tar::Npy npy = tar::read_npy(BorrowedBytes(member).bytes());
    return std::pair(name_of(npy.scalar), npy.shape);
  });
  module.attr("TAR_HAS_LINKS") = tar::kHasLinks;
  module.attr("TAR_HAS_KEYS_APART") = tar::kHasKeysApart;

  module.def("whole_files", &files_source);
}

}  // namespace batchmill
