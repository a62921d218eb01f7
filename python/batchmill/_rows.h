// What `column[place]` gives, for _rows.pyx. Cython would add reference counting to each value.
#pragma once

#include <Python.h>
#include <numpy/arrayobject.h>

static inline PyObject* view_at(PyArrayObject* array, char* data) {
  Py_INCREF(PyArray_DESCR(array));  // PyArray_NewFromDescr takes over a reference to it.
  PyObject* view = PyArray_NewFromDescr(
      &PyArray_Type, PyArray_DESCR(array), PyArray_NDIM(array) - 1, PyArray_DIMS(array) + 1,
      PyArray_STRIDES(array) + 1, data, PyArray_FLAGS(array) & NPY_ARRAY_WRITEABLE, NULL);
  if (view != NULL && PyArray_SetBaseObject((PyArrayObject*)view, Py_NewRef(array)) != 0) {
    Py_CLEAR(view);
  }
  return view;
}

// An array of numbers is spared NumPy's general indexing, which is a third of the time.
static inline PyObject* row_of(PyObject* columns, Py_ssize_t index, Py_ssize_t place) {
  PyObject* const column = PyTuple_GET_ITEM(columns, index);
  PyArrayObject* const array = (PyArrayObject*)column;
  // The caller may have reshaped it in place.
  if (!PyArray_CheckExact(column) || !PyArray_ISNUMBER(array) || PyArray_NDIM(array) == 0 ||
      place >= PyArray_DIM(array, 0)) {
    return PySequence_ITEM(column, place);
  }
  char* const data = PyArray_BYTES(array) + (place * PyArray_STRIDE(array, 0));
  if (PyArray_NDIM(array) > 1) return view_at(array, data);
  return PyArray_Scalar(data, PyArray_DESCR(array), column);
}

// Puts the row's values in a tuple that nobody else holds. Gives -1 with an error set.
static inline int fill_row(PyObject* row, PyObject* columns, Py_ssize_t place) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(row); ++i) {
    PyObject* const value = row_of(columns, i, place);
    if (value == NULL) return -1;
    PyObject* const previous = PyTuple_GET_ITEM(row, i);
    PyTuple_SET_ITEM(row, i, value);
    Py_XDECREF(previous);
  }
  return 0;
}
