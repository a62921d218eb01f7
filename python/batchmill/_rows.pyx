# cython: auto_pickle=False, freethreading_compatible=True
"""Splitting batches into rows, with no Python code run for a row."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_New
from cpython.version cimport PY_VERSION_HEX
from libc.stdint cimport int64_t, uint8_t

from collections.abc import Mapping

import numpy as np

from batchmill.columns import Bytes, Ragged

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject*)
    bint PyObject_GC_IsTracked(object)

cdef extern from "_rows.h":
    object row_of(PyObject* columns, Py_ssize_t index, Py_ssize_t place)
    int fill_row(object row, PyObject* columns, Py_ssize_t place) except -1

cnp.import_array()

cdef enum Form:
    DICT
    TUPLE
    BARE


@cython.final
cdef class RowIterator:
    """The rows of `batches`. A batch is a dict or a tuple of columns, or one column.

    A row has the form of its batch, or is a tuple of the columns in `names` if there are any.
    The rows of a `(key, dict)` pair are `(key, row)` pairs.
    """

    cdef object batches
    cdef tuple names
    cdef Form form
    cdef tuple keys
    cdef tuple columns  # Each is a sequence.
    cdef Py_ssize_t place, count
    cdef tuple latest, earlier  # The last two rows, if they are tuples.
    cdef bint pooled, advancing
    cdef object pool

    def __init__(self, batches, tuple names):
        self.batches = batches
        self.names = names

    def __iter__(self):
        return self

    @cython.boundscheck(False)
    @cython.wraparound(False)
    @cython.critical_section
    def __next__(self):
        cdef Py_ssize_t i
        while self.place >= self.count:
            self.advance()
        cdef Py_ssize_t place = self.place
        self.place += 1
        # Freeing an old value may run code that re-enters __next__ and replaces self.columns.
        cdef tuple columns = self.columns
        pooled, pool = self.pooled, self.pool
        if self.form == TUPLE:
            row = self.earlier if self.can_refill() else PyTuple_New(len(columns))
            fill_row(row, <PyObject*>columns, place)
            self.earlier = self.latest
            self.latest = <tuple>row
        elif self.form == DICT:
            row = {key: row_of(<PyObject*>columns, i, place) for i, key in enumerate(self.keys)}
        else:
            row = row_of(<PyObject*>columns, 0, place)
        return (pool, row) if pooled else row

    cdef advance(self):
        # This runs Python code, so another thread may get in and would replace the batch.
        if self.advancing:
            raise ValueError("this iterator is already running")
        self.advancing = True
        try:
            self.columns = self.latest = self.earlier = None
            self.start(next(self.batches))
        finally:
            self.advancing = False

    cdef inline bint can_refill(self) noexcept:
        """Whether nobody else holds the row before the last, so that its tuple can be reused.

        The last row itself cannot be reused: the caller's loop variable still holds it.
        """
        return (
            PY_VERSION_HEX < 0x030E0000  # From 3.14 on, a tuple remembers its hash.
            and self.earlier is not None
            and Py_REFCNT(<PyObject*>self.earlier) == 1
            and PyObject_GC_IsTracked(self.earlier)
        )

    @cython.critical_section
    def close(self):
        """Ends the pass and lets go of what is upstream."""
        self.count = 0
        self.batches = iter(())

    cdef start(self, batch):
        self.pooled = type(batch) is tuple and len(batch) == 2 and is_mapping(batch[1])
        if self.pooled:
            self.pool, batch = batch
        if is_mapping(batch):
            for name in self.names:
                if name not in batch:
                    raise KeyError(f"there is no column {name!r}; the batch has {list(batch)}")
            self.form = TUPLE if self.names else DICT
            self.keys = self.names or tuple(batch)
            columns = [batch[key] for key in self.keys]
        elif self.names:
            raise TypeError(f"only a dict has named columns, and this is a {type(batch).__name__}")
        else:
            self.form = TUPLE if isinstance(batch, tuple) else BARE
            columns = list(batch) if self.form == TUPLE else [batch]
            self.keys = tuple(range(len(columns)))

        lengths = [count_rows(key, column) for key, column in zip(self.keys, columns)]
        if len(set(lengths)) > 1:
            raise ValueError(f"the columns differ in length: {dict(zip(self.keys, lengths))}")
        self.columns = tuple([as_sequence(column) for column in columns])
        self.place, self.count = 0, lengths[0] if lengths else 0


cdef inline bint is_mapping(value) except -1:
    return type(value) is dict or isinstance(value, Mapping)


cdef Py_ssize_t count_rows(key, column) except -1:
    if cnp.PyArray_CheckExact(column) or not isinstance(column, (str, bytes, Mapping)):
        try:
            return len(column)
        except TypeError:
            pass
    raise TypeError(f"column {key!r} is one {type(column).__name__}, which has no rows")


cdef as_sequence(column):
    """The column as a type that is quick to index, through the sequence protocol."""
    if type(column) is np.ndarray:
        return column
    if isinstance(column, Bytes):
        return ByteStrings(column.values, column.offsets)
    if isinstance(column, Ragged):
        return Slices(column.values, column.offsets)
    return list(column)  # A tensor makes all its rows at once much faster than one by one.


@cython.final
cdef class ByteStrings:
    cdef const uint8_t[::1] values
    cdef const int64_t[::1] offsets

    def __init__(self, values, offsets):
        self.values = np.ascontiguousarray(values)
        self.offsets = np.ascontiguousarray(offsets, np.int64)

    def __getitem__(self, Py_ssize_t row):
        cdef int64_t start = self.offsets[row]
        cdef int64_t stop = self.offsets[row + 1]
        if not 0 <= start <= stop <= self.values.shape[0]:
            raise ValueError(f"row {row} of a Bytes column lies outside its values")
        if start == stop:
            return b""
        return PyBytes_FromStringAndSize(<const char*>&self.values[start], stop - start)


@cython.final
cdef class Slices:
    cdef object values
    cdef list offsets

    def __init__(self, values, offsets):
        self.values = values
        self.offsets = offsets.tolist()

    def __getitem__(self, Py_ssize_t row):
        return self.values[self.offsets[row] : self.offsets[row + 1]]
