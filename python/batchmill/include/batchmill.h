/* The interface between batchmill and a parser written in C, C++ or Cython. Nothing is linked.
 *
 * A parser is one function that turns some records into rows. Many threads call it at once, none
 * with the GIL, so it must not touch Python or change shared state. What it is given is valid until
 * it returns.
 */
#ifndef BATCHMILL_H
#define BATCHMILL_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Raised whenever a struct below changes. A parser built for another version is refused. */
#define BM_INTERFACE_VERSION 1
#define BM_CAPSULE_NAME "batchmill.parser"

#ifdef __cplusplus
extern "C" {
#endif

/* One record without its framing. The bytes are not aligned, so read numbers with memcpy. */
typedef struct bm_record {
  const uint8_t* data;
  size_t size;
} bm_record;

/* Where one column's values go. Only `selected` is for the parser to read. */
typedef struct bm_column {
  int selected; /* If 0, nobody reads this column, and the parser may leave it out. */
  uint8_t* next;
  size_t room;
  size_t row;
  size_t rows;
  size_t* sizes;
  void* (*append_slowly)(struct bm_column* column, size_t row, size_t size);
  void* owner;
} bm_column;

/* Record i becomes row i. One batch of the loader is parsed as several of these. */
typedef struct bm_batch {
  size_t rows;
  const bm_record* records;
  bm_column* columns; /* In the order of the schema. */
  void* context;      /* As given to bm_capsule. */
  size_t failed_row;
  char failure[256];
} bm_batch;

/* Returns 0, or what bm_fail returns. */
typedef int (*bm_parse)(bm_batch* batch);

/* What a capsule points to. `version` comes first in every version. */
typedef struct bm_parser {
  uint32_t version;
  uint32_t columns;
  bm_parse parse;
  void* context;
} bm_parser;

/* Adds `size` bytes to a row, and gives their address, or NULL if memory has run out. Fill them
 * with values of the column's dtype, in native byte order, before the column's next call.
 *
 * A row may take any number of calls, but each column takes its rows in rising order. A row of a
 * Fixed column must end up with exactly its shape, and any other with whole values. In a column of
 * lists of lists, such as VarLen("bytes"), each call makes one inner list. */
static inline void* bm_append(bm_column* column, size_t row, size_t size) {
  uint8_t* const values = column->next;
  if (size >= column->room || row < column->row || row >= column->rows) {
    return column->append_slowly(column, row, size);
  }
  column->next = values + size;
  column->room -= size;
  column->row = row;
  column->sizes[row] += size;
  return values;
}

/* bm_append and a copy, unless the column is not selected. The batch reports any failure. */
static inline void bm_write(bm_column* column, size_t row, const void* values, size_t size) {
  if (column->selected) {
    void* const to = bm_append(column, row, size);
    if (to != NULL && size > 0) memcpy(to, values, size);
  }
}

/* Says, as printf would, what is wrong with a record. The error adds its file and number. */
__attribute__((format(printf, 3, 4), cold)) static inline int bm_fail(bm_batch* batch, size_t row,
                                                                      const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(batch->failure, sizeof batch->failure, format, arguments);
  va_end(arguments);
  batch->failed_row = row;
  return 1;
}

#ifdef Py_PYTHON_H

static inline void bm_free_capsule(PyObject* capsule) {
  free(PyCapsule_GetPointer(capsule, BM_CAPSULE_NAME));
}

/* A new reference to the capsule that bm.NativeParser takes, or NULL with an exception set.
 * `context` may be NULL, and must outlive the capsule. Include Python.h first, and hold the GIL. */
static inline PyObject* bm_capsule(bm_parse parse, uint32_t columns, void* context) {
  PyObject* capsule;
  bm_parser* const parser = (bm_parser*)malloc(sizeof(bm_parser));
  if (parser == NULL) return PyErr_NoMemory();
  parser->version = BM_INTERFACE_VERSION;
  parser->columns = columns;
  parser->parse = parse;
  parser->context = context;
  capsule = PyCapsule_New(parser, BM_CAPSULE_NAME, bm_free_capsule);
  if (capsule == NULL) free(parser);
  return capsule;
}

#endif

#ifdef __cplusplus
}
#endif

#endif
