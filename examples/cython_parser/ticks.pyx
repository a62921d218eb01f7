# cython: language_level=3, freethreading_compatible=True
"""Two parsers: `parser` for a binary format of fixed size, and `numbers` for lines of text.

>>> bm.Records("day-*.ticks", bm.FixedSize(ticks.DTYPE.itemsize), ticks.parser)
>>> bm.Records("ids.txt", bm.Delimited(), ticks.numbers)
"""

from libc.stdint cimport INT32_MAX, int32_t, int64_t

from batchmill cimport bm_batch, bm_capsule, bm_fail, bm_record, bm_write

import numpy as np

import batchmill as bm

# What `parser` reads. A format this plain could be read by passing this dtype instead.
DTYPE = np.dtype([("time", "<i8"), ("symbol", "<u4"), ("prices", "<f4", (13,))])


cdef int parse_ticks(bm_batch* batch) noexcept nogil:
    cdef size_t row
    cdef bm_record record
    for row in range(batch.rows):
        record = batch.records[row]
        if record.size != 64:
            return bm_fail(batch, row, "a tick has 64 bytes, not %zu", record.size)
        bm_write(&batch.columns[0], row, record.data, 8)
        bm_write(&batch.columns[1], row, record.data + 8, 4)
        bm_write(&batch.columns[2], row, record.data + 12, 52)
    return 0


parser = bm.NativeParser(
    bm_capsule(parse_ticks, 3, NULL),
    {"time": bm.Fixed("int64"), "symbol": bm.Fixed("uint32"), "prices": bm.Fixed("float32", 13)},
)


cdef int parse_numbers(bm_batch* batch) noexcept nogil:
    """Each line holds whole numbers, with spaces between them."""
    cdef size_t row, at, start
    cdef bm_record line
    cdef int64_t number
    cdef int32_t value
    for row in range(batch.rows):
        line = batch.records[row]
        at = 0
        while at < line.size:
            if line.data[at] in b" \t\r":
                at += 1
                continue
            start, number = at, 0
            while at < line.size and c"0" <= line.data[at] <= c"9" and number <= INT32_MAX:
                number = 10 * number + (line.data[at] - c"0")
                at += 1
            if at == start or number > INT32_MAX:
                return bm_fail(batch, row, "no number below 2**31 starts at byte %zu", start)
            value = <int32_t>number
            bm_write(&batch.columns[0], row, &value, sizeof(value))
    return 0


numbers = bm.NativeParser(bm_capsule(parse_numbers, 1, NULL), {"numbers": bm.VarLen("int32")})
