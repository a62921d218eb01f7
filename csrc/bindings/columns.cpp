#include <pybind11/stl.h>

#include "base/error.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/dlpack.h"
#include "bindings/handover.h"

namespace batchmill {
namespace {

py::object interned(const char* name) {
  return py::reinterpret_steal<py::object>(PyUnicode_InternFromString(name));
}

ColumnType make_column_type(std::string name, std::string_view scalar, std::vector<uint64_t> shape,
                            size_t depth, bool is_bytes, std::string pad, bool is_open) {
  if (depth > kMaxDepth) {
    throw Unsupported(message(quote(name), " would nest lists ", depth, " deep, and the limit is ",
                              kMaxDepth, ". Leave it out with select()"));
  }
  return {std::move(name), scalar_named(scalar), std::move(shape), depth,
          is_bytes,        std::move(pad),       is_open};
}

bool same_storage(const ColumnType& a, const ColumnType& b) {
  return std::tie(a.scalar, a.shape, a.depth, a.is_bytes, a.pad, a.is_open) ==
         std::tie(b.scalar, b.shape, b.depth, b.is_bytes, b.pad, b.is_open);
}

}  // namespace

Handover::Handover(std::vector<ColumnInfo> columns, py::object from_dlpack, py::type ragged_class,
                   py::type bytes_class)
    : columns_(std::move(columns)),
      from_dlpack_(std::move(from_dlpack)),
      ragged_class_(std::move(ragged_class)),
      bytes_class_(std::move(bytes_class)),
      values_name_(interned("values")),
      offsets_name_(interned("offsets")) {}

// Does what __init__ does, without running Python.
py::object Handover::make_lists(const py::type& type, const py::object& values,
                                const py::object& offsets) const {
  auto lists = py::reinterpret_steal<py::object>(
      PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
  if (!lists) throw py::error_already_set();
  py::setattr(lists, values_name_, values);
  py::setattr(lists, offsets_name_, offsets);
  return lists;
}

py::object Handover::make_tensor(Buffer buffer, Scalar scalar,
                                 std::span<const uint64_t> shape) const {
  const py::object capsule = to_dlpack(std::move(buffer), scalar, shape);
  PyObject* const tensor = PyObject_CallOneArg(from_dlpack_.ptr(), capsule.ptr());
  if (tensor == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(tensor);
}

py::object Handover::make_offsets(Buffer ends) const {
  if (from_dlpack_.is_none()) return to_array<int64_t>(std::move(ends));
  const uint64_t count = ends.size() / sizeof(int64_t);
  return make_tensor(std::move(ends), Scalar::kInt64, {&count, 1});
}

py::dict Handover::pack(Batch batch) const {
  if (batch.columns().size() != columns_.size()) throw std::invalid_argument("columns are missing");
  batch.prefetch();
  py::dict packed;
  for (const auto& [i, name, dtype] : columns_) {
    Column& column = batch.columns()[i];
    const ColumnType& type = batch.type(i);
    const std::vector<uint64_t> shape = batch.shape(i);
    py::object value = from_dlpack_.is_none() || type.is_bytes
                           ? to_array(std::move(column.values), dtype, shape)
                           : make_tensor(std::move(column.values), type.scalar, shape);
    for (size_t level = 0; level < batch.depth(i); ++level) {
      Buffer& ends = column.offsets[level];
      value = level == 0 && type.is_bytes
                  ? make_lists(bytes_class_, value, to_array<int64_t>(std::move(ends)))
                  : make_lists(ragged_class_, value, make_offsets(std::move(ends)));
    }
    packed[name] = value;
  }
  return packed;
}

void bind_columns(py::module_& module) {
  py::class_<ColumnType>(module, "ColumnType")
      .def(py::init(&make_column_type), py::arg("name"), py::arg("scalar"), py::arg("shape"),
           py::kw_only(), py::arg("depth"), py::arg("is_bytes"), py::arg("pad"), py::arg("is_open"))
      .def_readonly("is_open", &ColumnType::is_open)
      .def_readonly("shape", &ColumnType::shape)
      .def_readonly("depth", &ColumnType::depth)
      .def("__eq__", &same_storage, py::is_operator());

  py::class_<Handover>(module, "Handover")
      .def(py::init<std::vector<Handover::ColumnInfo>, py::object, py::type, py::type>());
}

}  // namespace batchmill
