#pragma once

#include <pybind11/numpy.h>

#include <tuple>
#include <vector>

#include "columns/batch.h"

namespace batchmill {

namespace py = pybind11;

// Turns a finished batch into a dict of arrays that own its buffers. Needs the GIL.
class Packer {
 public:
  // A column's name, its dtype, and None or a function to apply to its values.
  using ColumnInfo = std::tuple<py::str, py::dtype, py::object>;

  Packer(std::vector<ColumnInfo> columns, py::object convert_offsets, py::type ragged_class,
         py::type bytes_class);

  py::dict pack(Batch batch) const;

 private:
  py::object make_lists(const py::type& type, const py::object& values,
                        const py::object& offsets) const;

  std::vector<ColumnInfo> columns_;
  py::object convert_offsets_;
  py::type ragged_class_;
  py::type bytes_class_;
  py::object values_name_;
  py::object offsets_name_;
};

}  // namespace batchmill
