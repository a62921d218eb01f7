#include "bindings/buffers.h"

#include <memory>

namespace batchmill {

py::array to_array(Buffer buffer, const py::dtype& dtype, const std::vector<uint64_t>& shape) {
  if (buffer.data() == nullptr) buffer.reserve(0);
  auto owned = std::make_unique<Buffer>(std::move(buffer));
  const auto owner =
      py::reinterpret_steal<py::object>(PyCapsule_New(owned.get(), nullptr, [](PyObject* capsule) {
        const std::unique_ptr<Buffer> freed(
            static_cast<Buffer*>(PyCapsule_GetPointer(capsule, nullptr)));
      }));
  if (!owner) throw py::error_already_set();
  return {dtype, shape, owned.release()->data(), owner};
}

FileList file_list_of(const py::object& given) {
  return {borrowed<uint8_t>(given.attr("paths")),   borrowed<uint64_t>(given.attr("ends")),
          borrowed<uint64_t>(given.attr("bounds")), borrowed<int64_t>(given.attr("times")),
          field<std::string>(given, "name"),        field<std::string>(given, "folder"),
          std::make_shared<py::object>(given)};
}

py::array row_numbers_of(Rows rows) {
  Buffer numbers;
  for (const Range range : rows) {
    for (uint64_t row = range.first; row < range.end(); ++row) numbers.push(row);
  }
  return to_array<int64_t>(std::move(numbers));
}

py::str to_text(std::string_view text) {
  PyObject* const decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape");
  if (decoded == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

}  // namespace batchmill
