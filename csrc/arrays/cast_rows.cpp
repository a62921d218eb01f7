#include "arrays/cast_rows.h"

#include <array>

#include "columns/convert.h"

namespace batchmill {
namespace {

using namespace scalars;

template <typename From, typename To>
void cast_value(const uint8_t* from, uint8_t* to, size_t index) {
  store(to + (index * sizeof(To)), convert<To>(read<From>(from, index)));
}

// Rows are short, so the compiler is given groups of a known size to vectorise, and no loop that
// it would first have to size up.
template <typename From, typename To>
void cast_row(const uint8_t* __restrict from, uint8_t* __restrict to, size_t count) {
  constexpr size_t kGroup = 4;
  for (; count >= kGroup; count -= kGroup) {
    std::array<To, kGroup> group;  // NOLINT(*-member-init)
    for (size_t i = 0; i < kGroup; ++i) group[i] = convert<To>(read<From>(from, i));
    store(to, group);
    from += kGroup * sizeof(From);
    to += kGroup * sizeof(To);
  }
  for (size_t i = 0; i < count; ++i) cast_value<From, To>(from, to, i);
}

template <typename From, typename To>
void cast_rows(std::span<const RowAddress> rows, ptrdiff_t offset, size_t size, uint8_t* target,
               size_t row_size) {
  const size_t count = size / sizeof(From);
  if (count == 1) {
    for (const auto [source, row] : rows) {
      cast_value<From, To>(source + offset, target + (row * row_size), 0);
    }
    return;
  }
  for (const auto [source, row] : rows) {
    cast_row<From, To>(source + offset, target + (row * row_size), count);
  }
}

}  // namespace

RowCast::Kernel RowCast::kernel_for(Scalar from, Scalar to) {
  return with_type(from, [&]<typename From>(From) -> Kernel {
    if constexpr (!kIsComplex<From>) {
      if (to == Scalar::kFloat32) return cast_rows<From, float>;
      if (to == Scalar::kFloat64) return cast_rows<From, double>;
    }
    if constexpr (std::is_integral_v<decltype(read<From>(nullptr, 0))> && sizeof(From) < 8) {
      if (to == Scalar::kInt64) return cast_rows<From, int64_t>;
    }
    return nullptr;
  });
}

}  // namespace batchmill
