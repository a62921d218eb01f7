#include <algorithm>
#include <cmath>

#include "arrays/items.h"
#include "base/error.h"
#include "columns/cast.h"

namespace batchmill {
namespace {

class Times final : public ItemDecoder {
 public:
  explicit Times(Timing timing) : timing_(std::move(timing)) {}

  bool is_elementwise() const override { return true; }

  uint64_t append(Bytes items, Decoding& decoding) const override {
    const size_t size = size_of(timing_.stored);
    for (size_t at = 0; at < items.size(); at += size) {
      decoding.out.values.push(time_of(items.subspan(at, size)));
    }
    return items.size() / size;
  }

 private:
  using Wide = __int128_t;
  static constexpr int64_t kNotATime = INT64_MIN;

  int64_t time_of(Bytes item) const {
    double real = 0;
    int64_t whole = 0;
    cast(timing_.stored, item, Scalar::kFloat64, reinterpret_cast<uint8_t*>(&real));
    const bool is_whole =
        cast(timing_.stored, item, Scalar::kInt64, reinterpret_cast<uint8_t*>(&whole)) == 1;
    if (std::isnan(real) || (is_whole && whole == kNotATime) ||
        std::ranges::count(timing_.missing, real) > 0) {
      return kNotATime;
    }
    Wide time = (Wide{timing_.origin_seconds} * 1'000'000'000) + timing_.origin_nanoseconds;
    if (!is_whole || timing_.scale != 1 || timing_.offset != 0) {
      real = (real * timing_.scale) + timing_.offset;
      if (!(std::abs(real) < 0x1p63)) refuse(real);
      whole = static_cast<int64_t>(real);
      time += std::llround((real - std::trunc(real)) * static_cast<double>(timing_.unit));
    }
    time += Wide{whole} * timing_.unit;
    if (time <= kNotATime || time > INT64_MAX) refuse(real);
    return static_cast<int64_t>(time);
  }

  [[noreturn]] static void refuse(double count) {
    throw Unsupported(message("the time ", count, " lies outside the years 1678 to 2261, which ",
                              "nanoseconds can count. unpack=False gives the stored numbers"));
  }

  Timing timing_;
};

}  // namespace

ItemDecoderPtr times(Timing timing) { return std::make_shared<Times>(std::move(timing)); }

}  // namespace batchmill
