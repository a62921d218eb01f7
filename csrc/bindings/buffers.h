#pragma once

#include <pybind11/numpy.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/rows.h"
#include "memory/buffer.h"
#include "storage/file_list.h"

// Memory on its way between C++ and Python. All of it needs the GIL.
namespace batchmill {

namespace py = pybind11;

using Int64Array = py::array_t<int64_t, py::array::c_style>;

inline std::span<const int64_t> span_of(const Int64Array& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

// The bytes of any contiguous Python buffer, for as long as this lives.
class BorrowedBytes {
 public:
  explicit BorrowedBytes(py::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE) != 0) throw py::error_already_set();
  }
  ~BorrowedBytes() { PyBuffer_Release(&view_); }
  BorrowedBytes(const BorrowedBytes&) = delete;
  BorrowedBytes& operator=(const BorrowedBytes&) = delete;

  Bytes bytes() const {
    return {static_cast<const uint8_t*>(view_.buf), static_cast<size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

// Valid while the object lives.
template <typename T>
std::span<const T> borrowed(py::handle buffer) {
  const Bytes bytes = BorrowedBytes(buffer).bytes();
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

// An attribute of a Python object that describes something.
template <typename T>
T field(py::handle object, const char* name) {
  return object.attr(name).cast<T>();
}

// `given` is a Python FileList, which never changes.
FileList file_list_of(const py::object& given);

// A writable array that owns the buffer, which goes back to the free list with its last view.
py::array to_array(Buffer buffer, const py::dtype& dtype, const std::vector<uint64_t>& shape);

template <typename T>
py::array to_array(Buffer buffer) {
  const uint64_t count = buffer.size() / sizeof(T);
  return to_array(std::move(buffer), py::dtype::of<T>(), {count});
}

py::array row_numbers_of(Rows rows);

// Paths and messages, which may hold any bytes.
py::str to_text(std::string_view text);

}  // namespace batchmill
