#include <pybind11/stl.h>

#include "base/error.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/packer.h"

namespace batchmill {
namespace {

py::object converted(const py::object& convert, py::object array) {
  if (convert.is_none()) return array;
  PyObject* const result = PyObject_CallOneArg(convert.ptr(), array.ptr());
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

py::object interned(const char* name) {
  return py::reinterpret_steal<py::object>(PyUnicode_InternFromString(name));
}

ColumnType make_column_type(std::string name, std::string_view scalar, std::vector<uint64_t> shape,
                            size_t depth, bool is_bytes, std::string pad) {
  if (depth > kMaxDepth) {
    throw Unsupported(message(quote(name), " would nest lists ", depth, " deep, and the limit is ",
                              kMaxDepth, ". Leave it out with select()"));
  }
  return {std::move(name), scalar_named(scalar), std::move(shape), depth, is_bytes, std::move(pad)};
}

bool same_storage(const ColumnType& a, const ColumnType& b) {
  return std::tie(a.scalar, a.shape, a.depth, a.is_bytes, a.pad) ==
         std::tie(b.scalar, b.shape, b.depth, b.is_bytes, b.pad);
}

}  // namespace

Packer::Packer(std::vector<ColumnInfo> columns, py::object convert_offsets, py::type ragged_class,
               py::type bytes_class)
    : columns_(std::move(columns)),
      convert_offsets_(std::move(convert_offsets)),
      ragged_class_(std::move(ragged_class)),
      bytes_class_(std::move(bytes_class)),
      values_name_(interned("values")),
      offsets_name_(interned("offsets")) {}

// Does what __init__ does, without running Python.
py::object Packer::make_lists(const py::type& type, const py::object& values,
                              const py::object& offsets) const {
  auto lists = py::reinterpret_steal<py::object>(
      PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
  if (!lists) throw py::error_already_set();
  py::setattr(lists, values_name_, values);
  py::setattr(lists, offsets_name_, offsets);
  return lists;
}

py::dict Packer::pack(Batch batch) const {
  py::dict packed;
  for (size_t i = 0; i < batch.columns().size(); ++i) {
    const auto& [name, dtype, convert] = columns_.at(i);
    Column& column = batch.columns()[i];
    py::object value =
        converted(convert, to_array(std::move(column.values), dtype, batch.shape(i)));
    for (size_t level = 0; level < batch.depth(i); ++level) {
      py::object offsets = to_array<int64_t>(std::move(column.offsets[level]));
      value = level == 0 && batch.is_bytes(i)
                  ? make_lists(bytes_class_, value, offsets)
                  : make_lists(ragged_class_, value, converted(convert_offsets_, offsets));
    }
    packed[name] = value;
  }
  return packed;
}

void bind_columns(py::module_& module) {
  py::class_<ColumnType>(module, "ColumnType")
      .def(py::init(&make_column_type))
      .def_readonly("shape", &ColumnType::shape)
      .def_readonly("depth", &ColumnType::depth)
      .def("__eq__", &same_storage, py::is_operator());

  py::class_<Packer>(module, "Packer")
      .def(py::init<std::vector<Packer::ColumnInfo>, py::object, py::type, py::type>());
}

}  // namespace batchmill
