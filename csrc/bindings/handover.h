#pragma once

#include <pybind11/numpy.h>

#include <span>
#include <tuple>
#include <vector>

#include "columns/batch.h"

namespace batchmill {

namespace py = pybind11;

// Turns a finished batch into a dict of arrays or tensors that own its buffers. Needs the GIL.
class Handover {
 public:
  // A column's number in the batch, its name and its dtype.
  using ColumnInfo = std::tuple<size_t, py::str, py::dtype>;

  // The dict has the order of `columns`. Unless `from_dlpack` is None, it makes a tensor of all
  // that is not byte strings.
  Handover(std::vector<ColumnInfo> columns, py::object from_dlpack, py::type ragged_class,
           py::type bytes_class);

  py::dict pack(Batch batch) const;

 private:
  py::object make_tensor(Buffer buffer, Scalar scalar, std::span<const uint64_t> shape) const;
  py::object make_offsets(Buffer ends) const;
  py::object make_lists(const py::type& type, const py::object& values,
                        const py::object& offsets) const;

  std::vector<ColumnInfo> columns_;
  py::object from_dlpack_;
  py::type ragged_class_;
  py::type bytes_class_;
  py::object values_name_;
  py::object offsets_name_;
};

}  // namespace batchmill
