#include "tables/conversion.h"

#include <cmath>

#include "base/error.h"
#include "columns/cast.h"

namespace batchmill::tables {
namespace {

void append_cast(Scalar from, Bytes values, Scalar to, Buffer& out) {
  const size_t count = values.size() / size_of(from);
  if (const size_t done = cast(from, values, to, out.extend(count * size_of(to))); done < count) {
    throw SchemaMismatch("it " + describe_misfit(from, values, done, to));
  }
}

// Nanoseconds of the day, and a Julian day. Spark's times at the ends of the range wrap around.
uint64_t microseconds_of(const uint8_t* int96) {
  constexpr int64_t kJulian1970 = 2'440'588;
  constexpr uint64_t kDay = 86'400'000'000;
  return ((load<int32_t>(int96 + 8) - kJulian1970) * kDay) + (load<int64_t>(int96) / 1000);
}

// A decimal without the zeros at its end.
class Decimal {
 public:
  Decimal(Bytes bytes, bool is_big_endian, int32_t scale) : scale_(scale) {
    const auto byte = [&](size_t i) { return bytes[is_big_endian ? i : bytes.size() - 1 - i]; };
    is_negative_ = !bytes.empty() && byte(0) >= 0x80;
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (digits_ >> 119 != 0) {
        doublings_ += 8;
      } else {
        digits_ = (digits_ << 8) | (byte(i) ^ (is_negative_ ? 0xffU : 0U));
      }
    }
    digits_ += is_negative_ ? 1 : 0;
    for (; digits_ > kExact && doublings_ == 0 && digits_ % 10 == 0; --scale_) digits_ /= 10;
  }

  double as_double(bool rounds) const {
    const bool is_exact = doublings_ == 0 && digits_ <= (scale_ == 0 ? 2 * kExact : kExact);
    const long double value =
        std::ldexp(static_cast<long double>(digits_), doublings_) * std::pow(10.0L, -scale_);
    if (!is_exact && !rounds) {
      throw SchemaMismatch(message("float64 cannot hold the decimal near ",
                                   is_negative_ ? -value : value,
                                   " to its last digit. Cast it, with select(..., dtype=)"));
    }
    // One division of exact numbers rounds right.
    const double magnitude = is_exact && scale_ >= 0 && scale_ <= 22
                                 ? static_cast<double>(digits_) / std::pow(10.0, scale_)
                                 : static_cast<double>(value);
    return is_negative_ ? -magnitude : magnitude;
  }

  void append_whole(Scalar to, Buffer& out) {
    for (; scale_ > 0 && digits_ % 10 == 0; --scale_) digits_ /= 10;
    for (; scale_ < 0 && digits_ <= UINT64_MAX; ++scale_) digits_ *= 10;
    if (scale_ != 0 || doublings_ > 0 ||
        digits_ > (is_negative_ ? uint64_t{1} << 63 : UINT64_MAX)) {
      throw SchemaMismatch(message("it has a decimal that ", name_of(to), " cannot hold"));
    }
    const auto bits = static_cast<uint64_t>(is_negative_ ? 0 - digits_ : digits_);
    append_cast(is_negative_ ? Scalar::kInt64 : Scalar::kUInt64,
                {reinterpret_cast<const uint8_t*>(&bits), sizeof(bits)}, to, out);
  }

 private:
  static constexpr __uint128_t kExact = uint64_t{1} << 52;

  __uint128_t digits_ = 0;
  int32_t doublings_ = 0;  // For the bytes that did not fit.
  int32_t scale_;
  bool is_negative_;
};

}  // namespace

void Conversion::apply(const Column& stored, size_t width, Scalar to, Buffer& out) const {
  if (kind == Kind::kNumbers && factor == 1)
    return append_cast(from, stored.values.bytes(), to, out);
  const auto ends = stored.offsets[0].as<uint64_t>();
  const size_t count =
      width > 0 ? stored.values.size() / width : std::max<size_t>(ends.size(), 1) - 1;
  Buffer wide;
  if (kind == Kind::kNumbers || kind == Kind::kInt96) {
    if (kind == Kind::kNumbers) append_cast(from, stored.values.bytes(), Scalar::kInt64, wide);
    for (size_t i = 0; i < count && kind == Kind::kInt96; ++i) {
      wide.push(microseconds_of(stored.values.data() + (i * width)));
    }
    for (int64_t& time : std::span(reinterpret_cast<int64_t*>(wide.data()), count)) {
      if (__builtin_mul_overflow(time, factor, &time)) {
        throw SchemaMismatch("it has a time that the finer unit of other files cannot hold");
      }
    }
    return append_cast(Scalar::kInt64, wide.bytes(), to, out);
  }
  for (size_t i = 0; i < count; ++i) {
    const Bytes bytes = width > 0 ? stored.values.bytes().subspan(i * width, width)
                                  : stored.values.bytes().subspan(ends[i], ends[i + 1] - ends[i]);
    Decimal decimal(bytes, kind == Kind::kBigEndianDecimals, scale);
    if (is_integer(to)) {
      decimal.append_whole(to, out);
    } else {
      wide.push(decimal.as_double(rounds));
    }
  }
  if (!is_integer(to)) append_cast(Scalar::kFloat64, wide.bytes(), to, out);
}

}  // namespace batchmill::tables
