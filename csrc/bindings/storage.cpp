#include <pybind11/stl.h>

#include "base/stop.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/gil.h"
#include "codec/crc32c.h"
#include "records/example/varint.h"
#include "storage/file.h"

namespace batchmill {
namespace {

uint32_t checksum(const py::object& data, uint32_t crc) {
  // Getting the GIL back from a busy thread takes 5 ms, which only long work is worth.
  constexpr size_t kLongWork = size_t{4} << 20;
  const BorrowedBytes borrowed(data);
  if (borrowed.bytes().size() < kLongWork) return crc32c(borrowed.bytes(), crc);
  without_gil([&] { crc = crc32c(borrowed.bytes(), crc); });
  return crc;
}

py::tuple file_state(const File& file) {
  return py::make_tuple(py::bytes(file.path()), py::bytes(file.location()), file.size(),
                        file.stamp().modified_ns);
}

FilePtr file_from_state(const py::tuple& state) {
  return std::make_shared<File>(state[0].cast<std::string>(), state[1].cast<std::string>(),
                                File::Stamp{state[2].cast<uint64_t>(), state[3].cast<int64_t>()});
}

}  // namespace

void bind_storage(py::module_& module) {
  py::class_<File, FilePtr>(module, "File")
      .def(py::init<std::string>())
      .def_property_readonly("path", [](const File& file) { return to_text(file.path()); })
      .def_property_readonly("location", [](const File& file) { return to_text(file.location()); })
      .def_property_readonly("size", &File::size)
      .def_property_readonly("version",
                             [](const File& file) {
                               return py::make_tuple(to_text(file.location()), file.size(),
                                                     file.stamp().modified_ns);
                             })
      .def("release", &File::release)
      .def(py::pickle(&file_state, &file_from_state));

  py::class_<Stop>(module, "Stop").def(py::init<>()).def("request", &Stop::request);

  module.def("crc32c", &checksum, py::arg("data"), py::arg("crc") = 0);
  module.def("kernels", [] {
    return std::map<std::string_view, std::string_view>{{"crc32c", crc32c_kernel()},
                                                        {"varint", varint_kernel()}};
  });
}

}  // namespace batchmill
