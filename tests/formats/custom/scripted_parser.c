/* A parser that does as each record says: in steps of a column's digit, a count of bytes and those
 * bytes, or of one letter for a mistake. */

#include <Python.h>
#include <batchmill.h>

static int parse(bm_batch* batch) {
  if (PyGILState_Check()) return bm_fail(batch, 0, "it holds the GIL");
  for (size_t row = 0; row < batch->rows; ++row) {
    const uint8_t* step = batch->records[row].data;
    for (const uint8_t* const end = step + batch->records[row].size; step < end;) {
      switch (*step++) {
        case 'F':
          return bm_fail(batch, row, "failed with %s", (const char*)batch->context);
        case 'R':
          return -1;
        case 'B':
          bm_write(&batch->columns[1], row - 1, "ab", 2);
          break;
        case 'P':
          bm_write(&batch->columns[1], batch->rows, "ab", 2);
          break;
        case 'H':
          if (bm_append(&batch->columns[1], row, SIZE_MAX) != NULL) return -1;
          break;
        default:
          memcpy(bm_append(&batch->columns[step[-1] - '0'], row, *step), step + 1, *step);
          step += 1 + *step;
      }
    }
  }
  return 0;
}

static PyObject* new_capsule(PyObject* module, PyObject* version) {
  PyObject* const capsule = bm_capsule(parse, 4, "its context");
  ((bm_parser*)PyCapsule_GetPointer(capsule, BM_CAPSULE_NAME))->version = PyLong_AsLong(version);
  return capsule;
}

static PyMethodDef methods[] = {{"new_capsule", new_capsule, METH_O, NULL}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "scripted_parser", NULL, -1, methods};

PyMODINIT_FUNC PyInit_scripted_parser(void) {
  PyObject* const module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
  PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  PyModule_AddObject(module, "capsule", bm_capsule(parse, 4, "its context"));
  return module;
}
