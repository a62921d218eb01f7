#include "bindings/dlpack.h"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <memory>
#include <tuple>
#include <vector>

namespace batchmill {
namespace {

namespace py = pybind11;

// The name of a capsule that nobody has taken yet. Whoever takes it renames it, and then frees it.
constexpr const char* kUntaken = "dltensor";

struct Owner {
  DLManagedTensor managed;
  Buffer buffer;
  std::vector<int64_t> axes;  // The shape, and then the strides, in values.
};

uint8_t code_of(Scalar scalar) {
  if (scalar == Scalar::kBool) return kDLBool;
  if (scalar <= Scalar::kInt64) return kDLInt;
  if (scalar <= Scalar::kUInt64) return kDLUInt;
  if (scalar == Scalar::kBFloat16) return kDLBfloat;
  return scalar < Scalar::kComplex64 ? kDLFloat : kDLComplex;
}

void free_owner(DLManagedTensor* managed) {
  const std::unique_ptr<Owner> freed(static_cast<Owner*>(managed->manager_ctx));
}

void free_if_untaken(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kUntaken) == 0) return;
  free_owner(static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kUntaken)));
}

}  // namespace

py::object to_dlpack(Buffer buffer, Scalar scalar, std::span<const uint64_t> shape) {
  if (buffer.data() == nullptr) buffer.reserve(0);
  const size_t rank = shape.size();
  auto owner = std::make_unique<Owner>();
  owner->buffer = std::move(buffer);
  owner->axes.resize(2 * rank);
  uint64_t stride = 1;
  for (size_t axis = rank; axis-- > 0; stride *= std::max<uint64_t>(shape[axis], 1)) {
    owner->axes[axis] = static_cast<int64_t>(shape[axis]);
    owner->axes[rank + axis] = static_cast<int64_t>(stride);
  }
  const DLTensor tensor{.data = owner->buffer.data(),
                        .device = {.device_type = kDLCPU, .device_id = 0},
                        .ndim = static_cast<int32_t>(rank),
                        .dtype = {.code = code_of(scalar),
                                  .bits = static_cast<uint8_t>(8 * size_of(scalar)),
                                  .lanes = 1},
                        .shape = owner->axes.data(),
                        .strides = owner->axes.data() + rank,
                        .byte_offset = 0};
  owner->managed = {.dl_tensor = tensor, .manager_ctx = owner.get(), .deleter = free_owner};
  PyObject* const capsule = PyCapsule_New(&owner->managed, kUntaken, free_if_untaken);
  if (capsule == nullptr) throw py::error_already_set();
  std::ignore = owner.release();
  return py::reinterpret_steal<py::object>(capsule);
}

}  // namespace batchmill
