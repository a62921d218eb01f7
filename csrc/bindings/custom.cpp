#include <pybind11/stl.h>

#include "batchmill.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "records/custom/framings.h"
#include "records/custom/plugin_parser.h"
#include "records/custom/struct_parser.h"
#include "storage/bus_guard.h"

namespace batchmill {
namespace {

// The file stays mapped while the array or a view of it lives. None if it cannot be mapped.
py::object mapped_array(const File& file) {
  using Held = SharedMapping;
  bus_guard::install();
  auto held = std::make_unique<Held>(file.try_map(false));
  if (!*held) return py::none();
  const py::capsule owner(
      held.get(), [](void* kept) { const std::unique_ptr<Held> freed(static_cast<Held*>(kept)); });
  const Bytes bytes = (*held.release())->bytes();
  py::array array = py::array_t<uint8_t>(static_cast<ssize_t>(bytes.size()), bytes.data(), owner);
  array.attr("setflags")(py::arg("write") = false);
  return array;
}

const bm_parser& plugin_in(const py::handle& capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), BM_CAPSULE_NAME) == 0) {
    throw py::type_error("a native parser takes the capsule that bm_capsule() makes, not " +
                         py::repr(capsule).cast<std::string>());
  }
  return *static_cast<const bm_parser*>(PyCapsule_GetPointer(capsule.ptr(), BM_CAPSULE_NAME));
}

ParserPtr parser_in(const py::object& capsule, std::vector<PluginColumn> columns,
                    const std::vector<size_t>& selected) {
  // The capsule may own the parser's context.
  const auto both = std::make_shared<std::pair<py::object, ParserPtr>>(
      capsule, plugin_parser(plugin_in(capsule), std::move(columns), selected));
  return {both, both->second.get()};
}

}  // namespace

void bind_custom(py::module_& module) {
  module.def("fixed_size_framing", &fixed_size_framing);
  module.def("length_prefixed_framing",
             [](size_t width, bool big_endian, bool is_signed, uint64_t header, bool decompresses) {
               return length_prefixed_framing({width, big_endian, is_signed}, header, decompresses);
             });
  module.def("delimited_framing", &delimited_framing);
  module.def("lines_framing", &lines_framing);
  module.def(
      "listed_framing",
      [](const Int64Array& offsets, const Int64Array& lengths) {
        return listed_framing(span_of(offsets), span_of(lengths));
      },
      py::arg().noconvert(), py::arg().noconvert(), py::keep_alive<0, 1>(), py::keep_alive<0, 2>());
  module.def("mapped_array", &mapped_array);

  py::class_<StructField>(module, "StructField")
      .def(py::init<ColumnType, uint64_t, uint64_t, std::vector<uint64_t>, std::vector<int64_t>,
                    uint64_t, ItemDecoderPtr>(),
           py::arg("type"), py::kw_only(), py::arg("offset"), py::arg("item_size"),
           py::arg("shape"), py::arg("strides"), py::arg("swap_width"), py::arg("text"));
  module.def("struct_parser", &struct_parser);

  py::class_<PluginColumn>(module, "PluginColumn")
      .def(py::init<ColumnType, std::optional<uint64_t>>());
  module.def("plugin_parser", &parser_in);
  module.attr("INTERFACE_VERSION") = BM_INTERFACE_VERSION;
}

}  // namespace batchmill
