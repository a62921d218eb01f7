#include "columns/cast.h"

#include <iomanip>
#include <stdexcept>

#include "base/error.h"
#include "columns/convert.h"

namespace batchmill {
namespace {

using namespace scalars;

template <typename From, typename To>
size_t cast_values(Bytes from, uint8_t* __restrict to, size_t stride) {
  const size_t count = from.size() / sizeof(From);
  // Checking first leaves loops with no exit, which the compiler vectorises.
  size_t misfits = 0;
  for (size_t i = 0; i < count; ++i) misfits += fits<To>(read<From>(from.data(), i)) ? 0 : 1;
  if (misfits > 0) {
    size_t first = 0;
    while (first + 1 < count && fits<To>(read<From>(from.data(), first))) ++first;
    return first;
  }
  if (stride == 1) {
    for (size_t i = 0; i < count; ++i) {
      store(to + (i * sizeof(To)), convert<To>(read<From>(from.data(), i)));
    }
  } else {
    for (size_t i = 0; i < count; ++i) {
      store(to + (i * stride * sizeof(To)), convert<To>(read<From>(from.data(), i)));
    }
  }
  return count;
}

}  // namespace

size_t cast(Scalar from_type, Bytes from, Scalar to_type, uint8_t* to, size_t stride) {
  return with_type(from_type, [&]<typename From>(From) {
    return with_type(to_type, [&]<typename To>(To) -> size_t {
      if constexpr (kIsComplex<From> && !kIsComplex<To>) {
        throw std::invalid_argument("complex values cannot be cast to a real type");
      } else {
        return cast_values<From, To>(from, to, stride);
      }
    });
  });
}

std::string describe_misfit(Scalar from_type, Bytes from, size_t index, Scalar to_type) {
  return with_type(from_type, [&]<typename From>(From) {
    return message("has the value ", std::setprecision(17), +read<From>(from.data(), index),
                   ", which ", name_of(to_type), " cannot hold");
  });
}

}  // namespace batchmill
