#include "columns/scalar.h"

#include <array>
#include <stdexcept>

#include "base/error.h"

namespace batchmill {
namespace {

struct Traits {
  std::string_view name;
  size_t size;
};

// In the order of the enum.
constexpr auto kTraits = std::to_array<Traits>({
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"longdouble", sizeof(long double)},
    {"complex64", 8},
    {"complex128", 16},
    {"clongdouble", 2 * sizeof(long double)},
});

}  // namespace

size_t size_of(Scalar scalar) { return kTraits[static_cast<size_t>(scalar)].size; }

std::string_view name_of(Scalar scalar) { return kTraits[static_cast<size_t>(scalar)].name; }

Scalar scalar_named(std::string_view name) {
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (kTraits[i].name == name) return static_cast<Scalar>(i);
  }
  throw std::invalid_argument(message("there is no scalar type ", quote(name)));
}

}  // namespace batchmill
