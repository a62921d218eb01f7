#include "images/resample.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "order/random.h"

#include <algorithm>

#include "columns/cast.h"

namespace batchmill::images {
namespace {

constexpr size_t kValues = 256;

// Each store also writes the next pixel's first bytes, which that one then overwrites.
void interleave(std::span<const uint32_t> pixels, size_t channels, uint8_t* to) {
  if (channels == 4) {
    std::memcpy(to, pixels.data(), pixels.size_bytes());
    return;
  }
  for (const uint32_t pixel : pixels.first(pixels.size() - 1)) {
    store(to, pixel);
    to += channels;
  }
  std::memcpy(to, &pixels.back(), channels);
}

template <size_t kBytes>
void pick_row(const uint8_t* row, int32_t first, const Picks& picks, size_t bytes, uint8_t* to) {
  bytes = kBytes > 0 ? kBytes : bytes;
  for (const int32_t x : picks) {
    if (x == kOutside) {
      std::memset(to, 0, bytes);
    } else {
      std::memcpy(to, row + ((x - first) * bytes), bytes);
    }
    to += bytes;
  }
}

}  // namespace

Format::Format(std::span<const double> means, std::span<const double> deviations, Scalar scalar,
               bool planar)
    : channels_(means.size()),
      planar_(planar),
      scalar_(scalar),
      table_(channels_ * kValues * size_of(scalar)) {
  std::vector<double> exact;
  for (size_t channel = 0; channel < channels_; ++channel) {
    scales_.at(channel) = static_cast<float>(1 / (255 * deviations[channel]));
    offsets_.at(channel) = static_cast<float>(-means[channel] / deviations[channel]);
    for (int value = 0; value < 256; ++value) {
      exact.push_back(((value / 255.0) - means[channel]) / deviations[channel]);
    }
  }
  const Bytes bytes(reinterpret_cast<const uint8_t*>(exact.data()), exact.size() * sizeof(double));
  cast(Scalar::kFloat64, bytes, scalar, table_.data());
}

Format Format::wide(double mean, double deviation, Scalar scalar) {
  Format format(1, true);
  format.is_wide_ = true;
  format.scalar_ = scalar;
  format.scales_[0] = static_cast<float>(1 / (65535 * deviation));
  format.offsets_[0] = static_cast<float>(-mean / deviation);
  return format;
}

void Format::write_wide(std::span<float> values, size_t y, uint8_t* to) const {
  for (float& value : values)
    value = scalar_ == Scalar::kUInt16 ? value : (value * scales_[0]) + offsets_[0];
  cast(Scalar::kFloat32, {reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()},
       scalar_, to + (y * values.size() * size_of(scalar_)));
}

void Format::erase(const Move& move, uint8_t* to) const {
  const auto [height, width] = move.sides;
  std::vector<float> row(move.size[kX] + 1);
  uint64_t drawn = 0;
  for (size_t channel = 0; channel < channels_; ++channel) {
    const float noise = move.step->noise[channel];
    for (size_t y = move.first[kY]; std::cmp_less(y, move.first[kY] + move.size[kY]); ++y) {
      std::ranges::fill(row, move.step->values[channel]);
      for (size_t x = 0; noise != 0 && x + 1 < row.size(); x += 2) {  // By Box and Muller's method.
        const uint64_t bits = derive(move.key, drawn++);
        const float radius =
            noise * std::sqrt(-2 * std::log(static_cast<float>((bits >> 40) + 1) * 0x1p-24F));
        const float angle =
            static_cast<float>(bits & 0xffffff) * 0x1p-23F * std::numbers::pi_v<float>;
        row[x] += radius * std::cos(angle);
        row[x + 1] += radius * std::sin(angle);
      }
      const size_t pixel = (y * width) + move.first[kX];
      const size_t at =
          planar_ ? (channel * height * width) + pixel : (pixel * channels_) + channel;
      cast(Scalar::kFloat32,
           {reinterpret_cast<const uint8_t*>(row.data()), move.size[kX] * sizeof(float)}, scalar_,
           to + (at * size_of(scalar_)), planar_ ? 1 : channels_);
    }
  }
}

template <typename Value>
void Format::look_up(std::span<const uint32_t> pixels, size_t channel, size_t step,
                     uint8_t* to) const {
  const uint8_t* const table = table_.data() + (channel * kValues * sizeof(Value));
  for (const uint32_t pixel : pixels) {
    store(to, load<Value>(table + (((pixel >> (8 * channel)) & 255) * sizeof(Value))));
    to += step;
  }
}

void Format::write(std::span<const uint32_t> pixels, size_t y, size_t height, const Kernels& with,
                   uint8_t* to) const {
  const bool planar = planar_ || channels_ == 1;
  const size_t bytes = table_.empty() ? 1 : table_.size() / (channels_ * kValues);
  const size_t step = planar ? bytes : channels_ * bytes;
  uint8_t* start = to + (y * pixels.size() * step);
  if (table_.empty() && !planar) return interleave(pixels, channels_, start);
  for (size_t channel = 0; channel < channels_; ++channel) {
    if (table_.empty()) {
      with.take_bytes(pixels, channel, start);
    } else if (planar && scalar_ == Scalar::kFloat32) {
      with.take_floats(pixels, channel, scales_[channel], offsets_[channel],
                       reinterpret_cast<float*>(start));
    } else if (bytes == 2) {
      look_up<uint16_t>(pixels, channel, step, start);
    } else if (bytes == 4) {
      look_up<uint32_t>(pixels, channel, step, start);
    } else {
      look_up<uint64_t>(pixels, channel, step, start);
    }
    start += planar ? height * pixels.size() * bytes : bytes;
  }
}

Region Resampler::plan(const Stage& stage, int reduction, bool is_wide) {
  for (const Axis axis : kAxes)
    taps_[axis].plan(stage.lines[axis], stage.filter, reduction, is_wide);
  const auto lost = [&](Axis axis) {
    return int64_t{stage.lines[axis].length} - stage.lines[axis].resized;
  };
  columns_first_ =
      stage.filter == Filter::kBicubic && lost(kY) <= std::max<int64_t>(0, 2 * lost(kX));
  fill_ = stage.fill;
  return region();
}

Region Resampler::region() const {
  return {{taps_[kY].low, taps_[kX].low}, {taps_[kY].high, taps_[kX].high}};
}

// Leaves each row that is read in `blended_`.
void Resampler::blend_columns_first(const Picture& picture) {
  const auto& [rows, columns] = taps_;
  const size_t channels = picture.type.channels;
  const size_t size = (columns.high - columns.low) * channels;
  Buffer copy(size + (columns.width * channels));
  auto* to = reinterpret_cast<uint32_t*>(
      blended_.reserve((rows.high - rows.low) * columns.firsts.size() * 4));
  for (int32_t y = rows.low; y < rows.high; ++y, to += columns.firsts.size()) {
    const uint8_t* row = picture.at(y, columns.low);
    if (columns.width * channels >= kSlack / 2)
      row = static_cast<uint8_t*>(std::memcpy(copy.data(), row, size));
    kernels_->blend_columns(row, channels, columns, to);
  }
}

void Resampler::run_wide(const Picture& picture, const Format& format, uint8_t* to) const {
  const auto& [rows, columns] = taps_;
  const auto whole = [](float value) {
    return std::floor(std::clamp(value, 0.0F, 65535.0F) + 0.5F);
  };
  std::vector<float> narrowed((rows.high - rows.low) * columns.places);
  float* next = narrowed.data();
  for (int32_t y = rows.low; y < rows.high; ++y) {
    for (size_t x = 0; x < columns.places; ++x) {
      float sum = 0;
      for (int32_t i = 0; i < columns.counts[x]; ++i) {
        sum +=
            columns.exact[(x * columns.width) + i] *
            static_cast<float>(load<uint16_t>(picture.at(y, columns.low + columns.firsts[x] + i)));
      }
      *next++ = whole(sum);
    }
  }
  for (size_t y = 0; y < rows.places; ++y) {
    std::vector<float> row(columns.places);
    for (int32_t i = 0; i < rows.counts[y]; ++i) {
      const float* const from = &narrowed[(rows.firsts[y] + i) * row.size()];
      for (size_t x = 0; x < row.size(); ++x) row[x] += rows.exact[(y * rows.width) + i] * from[x];
    }
    std::ranges::transform(row, row.begin(), whole);
    if (rows.counts[y] == 0) std::ranges::fill(row, fill_);
    for (const int32_t x : columns.padded) row[x] = static_cast<float>(fill_);
    format.write_wide(row, y, to);
  }
}

void Resampler::run(Picture picture, bool has_alpha, const Format& format, uint8_t* to) {
  const auto& [rows, columns] = taps_;
  const size_t channels = picture.type.channels;
  const bool blends_alpha = has_alpha && (rows.blends || columns.blends);
  if (blends_alpha) picture = premultiplied(picture, region(), premultiplied_);
  if (columns_first_) blend_columns_first(picture);

  const size_t size = (columns.high - columns.low) * channels;
  uint8_t* const blended = blended_.reserve(columns_first_ ? 0 : size + (columns.width * channels));
  const bool slack_will_do = columns.width * channels < kSlack / 2;
  pixels_.resize(columns.firsts.size());
  const std::span<uint32_t> pixels = std::span(pixels_).first(columns.places);

  for (size_t y = 0; y < rows.places; ++y) {
    if (rows.counts[y] == 0) {
      std::ranges::fill(pixels, fill_);
    } else {
      const uint8_t* row = picture.at(rows.low + rows.firsts[y], columns.low);
      const auto weights = std::span(rows.weights).subspan(y * rows.width, rows.counts[y]);
      if (const size_t stride = 4 * pixels_.size(); columns_first_) {
        kernels_->blend_rows(blended + (rows.firsts[y] * stride), stride, weights, stride,
                             reinterpret_cast<uint8_t*>(pixels_.data()));
      } else {
        if (rows.counts[y] > 1 || !slack_will_do) {
          kernels_->blend_rows(row, picture.stride, weights, size, blended);
          row = blended;
        }
        kernels_->blend_columns(row, channels, columns, pixels_.data());
      }
      if (blends_alpha) std::ranges::transform(pixels, pixels.begin(), unmultiplied);
      for (const int32_t x : columns.padded) pixels[x] = fill_;
    }
    format.write(pixels, y, rows.places, *kernels_, to);
  }
}

void pick(const Picture& picture, const std::array<Picks, 2>& picks, uint8_t* to) {
  const size_t bytes = picture.type.bytes();
  const int32_t first = picture.region.first[kX];
  const auto copy = bytes == 1 ? pick_row<1> : pick_row<0>;
  for (const int32_t y : picks[kY]) {
    if (y == kOutside) {
      std::memset(to, 0, picks[kX].size() * bytes);
    } else {
      copy(picture.at(y, first), first, picks[kX], bytes, to);
    }
    to += picks[kX].size() * bytes;
  }
}

}  // namespace batchmill::images
