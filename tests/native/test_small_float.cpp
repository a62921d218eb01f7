#include <doctest/doctest.h>

#include <cmath>

#include "columns/small_float.h"

namespace batchmill {
namespace {

template <int kFractionBits>
double by_definition(uint16_t bits) {
  constexpr int kBias = SmallFloat<kFractionBits>::kBias;
  const int exponent = bits >> kFractionBits;
  const int fraction = bits % (1 << kFractionBits);
  return exponent == 0
             ? std::ldexp(fraction, 1 - kBias - kFractionBits)
             : std::ldexp(fraction + (1 << kFractionBits), exponent - kBias - kFractionBits);
}

template <int kFractionBits>
void check_every_value() {
  using Small = SmallFloat<kFractionBits>;
  for (uint16_t bits = 0; bits < Small::kInfinity; ++bits) {
    CAPTURE(bits);
    const double value = by_definition<kFractionBits>(bits);
    const double midway = (value + by_definition<kFractionBits>(bits + 1)) / 2;
    REQUIRE(Small{bits}.to_float() == value);
    REQUIRE(Small{static_cast<uint16_t>(bits | 0x8000)}.to_float() == -value);
    REQUIRE(Small::from(-value).bits == (bits | 0x8000));
    REQUIRE(Small::from(std::nextafter(midway, 0)).bits == bits);
    REQUIRE(Small::from(midway).bits == bits + (bits % 2));
    REQUIRE(Small::from(std::nextafter(midway, HUGE_VAL)).bits == bits + 1);
  }
  CHECK(Small::from(1e300).to_float() == HUGE_VALF);
  CHECK(Small::from(-HUGE_VAL).to_float() == -HUGE_VALF);
  CHECK(Small::from(1e-300).bits == 0);
  CHECK(std::isnan(Small::from(std::nan("")).to_float()));
}

TEST_CASE("every float16 widens exactly, and rounding is to nearest and to even") {
  CHECK(Float16::from(65504).bits == 0x7bff);
  check_every_value<10>();
}

TEST_CASE("every bfloat16 widens exactly, and rounding is to nearest and to even") {
  CHECK(BFloat16::from(1).bits == 0x3f80);
  check_every_value<7>();
}

}  // namespace
}  // namespace batchmill
