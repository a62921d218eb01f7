// A record is a uint32 id, a uint8 length and a name of that length, and then a pair of int32 for
// each point: latitude and longitude in millionths of a degree. All is little-endian.

#include <Python.h>
#include <batchmill.h>

#include <cstdint>
#include <cstring>

namespace {

enum Column { kId, kName, kPoints, kColumns };

constexpr size_t kHead = 5;
constexpr size_t kPoint = 2 * sizeof(int32_t);

void write_degrees(bm_column* column, size_t row, const uint8_t* from, size_t count) {
  auto* const degrees = static_cast<float*>(bm_append(column, row, count * sizeof(float)));
  if (degrees == nullptr) return;  // batchmill raises MemoryError.
  for (size_t i = 0; i < count; ++i) {
    int32_t millionths = 0;
    std::memcpy(&millionths, from + (i * sizeof millionths), sizeof millionths);
    degrees[i] = static_cast<float>(millionths / 1e6);
  }
}

int parse(bm_batch* batch) {
  for (size_t row = 0; row < batch->rows; ++row) {
    const auto [data, size] = batch->records[row];
    const size_t name_size = size < kHead ? 0 : data[kHead - 1];
    const size_t points_at = kHead + name_size;
    if (size < points_at || (size - points_at) % kPoint != 0) {
      return bm_fail(batch, row, "%zu bytes are not an id, a name and whole points", size);
    }
    bm_write(&batch->columns[kId], row, data, sizeof(uint32_t));
    bm_write(&batch->columns[kName], row, data + kHead, name_size);
    if (bm_column* const points = &batch->columns[kPoints]; points->selected) {
      write_degrees(points, row, data + points_at, (size - points_at) / sizeof(int32_t));
    }
  }
  return 0;
}

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tracks._parser"};

}  // namespace

PyMODINIT_FUNC PyInit__parser() {
  PyObject* module = PyModule_Create(&definition);
  if (module == nullptr) return nullptr;
#ifdef Py_GIL_DISABLED
  PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  PyObject* const capsule = bm_capsule(parse, kColumns, nullptr);
  if (PyModule_AddObjectRef(module, "capsule", capsule) < 0) Py_CLEAR(module);
  Py_XDECREF(capsule);
  return module;
}
