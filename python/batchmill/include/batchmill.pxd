# batchmill.h for Cython: `from batchmill cimport ...`. The header states the contract.

from libc.stdint cimport uint8_t, uint32_t

cdef extern from "batchmill.h" nogil:
    enum: BM_INTERFACE_VERSION

    ctypedef struct bm_record:
        const uint8_t* data
        size_t size

    ctypedef struct bm_column:
        bint selected

    ctypedef struct bm_batch:
        size_t rows
        const bm_record* records
        bm_column* columns
        void* context

    ctypedef int (*bm_parse)(bm_batch* batch) noexcept nogil

    void* bm_append(bm_column* column, size_t row, size_t size)
    void bm_write(bm_column* column, size_t row, const void* values, size_t size)
    int bm_fail(bm_batch* batch, size_t row, const char* format, ...)

cdef extern from "batchmill.h":
    object bm_capsule(bm_parse parse, uint32_t columns, void* context)
