#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <complex>
#include <numeric>
#include <vector>

#include "arrays/cast_rows.h"
#include "columns/cast.h"

namespace batchmill {
namespace {

template <typename T>
Bytes bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)};
}

template <typename From>
size_t how_many_fit(Scalar from, const std::vector<From>& values, Scalar to) {
  std::vector<uint8_t> out(values.size() * size_of(to));
  return cast(from, bytes_of(values), to, out.data());
}

template <typename To, typename From>
std::vector<To> converted(Scalar from, const std::vector<From>& values, Scalar to,
                          size_t stride = 1) {
  std::vector<To> out(values.size() * stride);
  REQUIRE(cast(from, bytes_of(values), to, reinterpret_cast<uint8_t*>(out.data()), stride) ==
          values.size());
  return out;
}

using enum Scalar;

TEST_CASE("a cast stops at the first integer that does not fit") {
  CHECK(how_many_fit<int64_t>(kInt64, {-128, 127, 128, 0}, kInt8) == 2);
  CHECK(how_many_fit<int64_t>(kInt64, {0, INT64_MAX, -1}, kUInt64) == 2);
  CHECK(how_many_fit<uint64_t>(kUInt64, {INT64_MAX, uint64_t{1} << 63}, kInt64) == 1);
  CHECK(describe_misfit(kInt8, bytes_of<int8_t>({1, -3}), 1, kUInt8) ==
        "has the value -3, which uint8 cannot hold");
}

TEST_CASE("a float becomes an integer only if it is exactly one") {
  for (const double bad : {0.5, 0x1p63, -0x1.0000000000001p63, HUGE_VAL, std::nan("")}) {
    CHECK(how_many_fit<double>(kFloat64, {-0x1p63, 0x1.fffffffffffffp62, bad}, kInt64) == 2);
  }
  CHECK(how_many_fit<float>(kFloat32, {-0.0F, 0x1.fffffep31F, 0x1p32F}, kUInt32) == 2);
}

TEST_CASE("anything but zero is true, and true is one") {
  CHECK(converted<uint8_t, double>(kFloat64, {0, -0.0, 0.1, std::nan("")}, kBool) ==
        std::vector<uint8_t>{0, 0, 1, 1});
  CHECK(converted<int32_t, uint8_t>(kBool, {0, 1, 200}, kInt32) == std::vector{0, 1, 1});
}

TEST_CASE("a cast leaves what lies between its strides") {
  CHECK(converted<float, int16_t>(kInt16, {1, -2}, kFloat32, 2) == std::vector<float>{1, 0, -2, 0});
}

TEST_CASE("small integers survive a trip through every real type") {
  const std::vector<int8_t> values{0, 1, 77, 127};
  for (auto type = static_cast<int>(kInt8); type <= static_cast<int>(kLongDouble); ++type) {
    const auto middle = static_cast<Scalar>(type);
    std::vector<uint8_t> between(values.size() * size_of(middle));
    std::vector<int8_t> back(values.size());
    cast(kInt8, bytes_of(values), middle, between.data());
    cast(middle, between, kInt8, reinterpret_cast<uint8_t*>(back.data()));
    CHECK(back == values);
  }
}

TEST_CASE("a cast of rows gives what the plain cast gives") {
  std::vector<int8_t> values(20);
  std::iota(values.begin(), values.end(), int8_t{0});
  int kernels = 0;
  for (auto type = static_cast<int>(kBool); type <= static_cast<int>(kComplexLongDouble); ++type) {
    const auto from = static_cast<Scalar>(type);
    std::vector<uint8_t> stored(values.size() * size_of(from));
    cast(kInt8, bytes_of(values), from, stored.data());
    for (const Scalar to : {kFloat32, kFloat64, kInt64}) {
      if (from == to || !RowCast::exists(from, to)) continue;
      ++kernels;
      for (size_t count = 1; count < 10; ++count) {
        const size_t size = count * size_of(from);
        const size_t row_size = (count + 1) * size_of(to);
        const auto rows = std::to_array<RowAddress>({{stored.data(), 1}, {&stored[size], 0}});
        std::vector<uint8_t> found(2 * row_size, 0xee);
        std::vector<uint8_t> expected = found;
        RowCast(from, to)(rows, size_of(from), size, found.data(), row_size);
        for (const auto [source, row] : rows) {
          cast(from, {source + size_of(from), size}, to, &expected[row * row_size]);
        }
        CHECK(found == expected);
      }
    }
  }
  CHECK(kernels == 13 + 13 + 7);  // From real types to floats, and from narrow integers.
}

TEST_CASE("complex values go only to complex types") {
  const std::vector<std::complex<float>> values{{1, -2}};
  CHECK(converted<std::complex<double>>(kComplex64, values, kComplex128)[0].imag() == -2);
  CHECK_THROWS_AS(how_many_fit(kComplex64, values, kFloat32), std::invalid_argument);
}

}  // namespace
}  // namespace batchmill
