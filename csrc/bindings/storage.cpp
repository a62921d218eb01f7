#include <pybind11/stl.h>

#include "base/stop.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/gil.h"
#include "codec/crc32c.h"
#include "codec/decompress.h"
#include "images/kernels.h"
#include "memory/limit.h"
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

py::bytes read_local(const File& file, uint64_t offset, uint64_t size) {
  std::string bytes(size, '\0');
  file.read(offset, {reinterpret_cast<uint8_t*>(bytes.data()), size});
  return {bytes};
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

py::dict file_state(const File& file) {
  using namespace py::literals;
  const Version& version = file.version();
  return py::dict("path"_a = py::bytes(file.path()), "location"_a = py::bytes(file.location()),
                  "host"_a = py::bytes(host_name()), "device"_a = version.device,
                  "inode"_a = version.inode, "size"_a = version.size,
                  "modified_ns"_a = version.modified_ns, "sample"_a = version.sample);
}

FilePtr file_from_state(const py::dict& state) {
  const Version version{.device = state["device"].cast<uint64_t>(),
                        .inode = state["inode"].cast<uint64_t>(),
                        .size = state["size"].cast<uint64_t>(),
                        .modified_ns = state["modified_ns"].cast<int64_t>(),
                        .sample = state["sample"].cast<uint32_t>()};
  return std::make_shared<File>(state["path"].cast<std::string>(),
                                state["location"].cast<std::string>(), version,
                                state["host"].cast<std::string>() != host_name());
}

}  // namespace

void bind_storage(py::module_& module) {
  py::class_<File, FilePtr>(module, "File")
      .def(py::init<std::string>())
      .def(py::init<std::string, uint64_t, std::shared_ptr<Shelf>>(), py::arg("path"),
           py::arg("size"), py::arg("shelf"))
      .def(py::init([](const py::object& files) { return joined(file_list_of(files)); }),
           py::kw_only(), py::arg("files"))
      .def("read_local", &read_local)
      .def_property_readonly("key", &File::key)
      .def_property_readonly("remote", &File::remote)
      .def_property_readonly("path", [](const File& file) { return to_text(file.path()); })
      .def_property_readonly("location", [](const File& file) { return to_text(file.location()); })
      .def_property_readonly("size", &File::size)
      .def_property_readonly("version",
                             [](const File& file) {
                               return py::make_tuple(to_text(file.location()), file.size(),
                                                     file.version().modified_ns);
                             })
      .def("check", &File::check_location)
      .def("release", &File::release)
      .def(py::pickle(&file_state, &file_from_state));

  py::class_<Stop>(module, "Stop")
      .def(py::init<>())
      .def("request", &Stop::request)
      .def("throw_if_requested", &Stop::throw_if_requested);

  module.def("memory_limit", &memory_limit);
  module.def("crc32_share", [](const py::object& piece, uint64_t bytes_after) {
    const BorrowedBytes borrowed(piece);
    uint32_t crc = 0;
    without_gil([&] { crc = zip_crc32_share(zip_crc32(borrowed.bytes()), bytes_after); });
    return crc;
  });
  module.def("crc32c", &checksum, py::arg("data"), py::arg("crc") = 0);
  module.def("kernels", [] {
    return std::map<std::string_view, std::string_view>{{"crc32c", crc32c_kernel()},
                                                        {"varint", varint_kernel()},
                                                        {"resample", images::kernels().name}};
  });
}

}  // namespace batchmill
