#include "bindings/dlpack.h"

#include <algorithm>
#include <memory>
#include <tuple>
#include <vector>

namespace batchmill {
namespace {

namespace py = pybind11;

// The name of a capsule that nobody has taken yet. Whoever takes it renames it, and then frees it.
constexpr const char* kUntaken = "dltensor";

enum class Kind : uint8_t { kInt = 0, kUInt = 1, kFloat = 2, kBFloat = 4, kComplex = 5, kBool = 6 };

// Laid out as DLPack's DLManagedTensor.
struct Managed {
  void* data;
  int32_t device_type;
  int32_t device;
  int32_t rank;
  Kind kind;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  // In values.
  uint64_t byte_offset;
  void* owner;
  void (*free)(Managed*);
};

constexpr int32_t kCpu = 1;

struct Owner {
  Managed managed{};
  Buffer buffer;
  std::vector<int64_t> axes;  // The shape, and then the strides.
};

Kind kind_of(Scalar scalar) {
  if (scalar == Scalar::kBool) return Kind::kBool;
  if (scalar <= Scalar::kInt64) return Kind::kInt;
  if (scalar <= Scalar::kUInt64) return Kind::kUInt;
  if (scalar == Scalar::kBFloat16) return Kind::kBFloat;
  return scalar < Scalar::kComplex64 ? Kind::kFloat : Kind::kComplex;
}

void free_owner(Managed* managed) {
  const std::unique_ptr<Owner> freed(static_cast<Owner*>(managed->owner));
}

void free_if_untaken(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kUntaken) == 0) return;
  free_owner(static_cast<Managed*>(PyCapsule_GetPointer(capsule, kUntaken)));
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
  owner->managed = {.data = owner->buffer.data(),
                    .device_type = kCpu,
                    .device = 0,
                    .rank = static_cast<int32_t>(rank),
                    .kind = kind_of(scalar),
                    .bits = static_cast<uint8_t>(8 * size_of(scalar)),
                    .lanes = 1,
                    .shape = owner->axes.data(),
                    .strides = owner->axes.data() + rank,
                    .byte_offset = 0,
                    .owner = owner.get(),
                    .free = free_owner};
  PyObject* const capsule = PyCapsule_New(&owner->managed, kUntaken, free_if_untaken);
  if (capsule == nullptr) throw py::error_already_set();
  std::ignore = owner.release();
  return py::reinterpret_steal<py::object>(capsule);
}

}  // namespace batchmill
