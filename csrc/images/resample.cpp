#include "images/resample.h"

#include <algorithm>

#include "columns/cast.h"

namespace batchmill::images {
namespace {

constexpr size_t kValues = 256;

// Each store also writes the next pixel's first bytes, which that one then overwrites.
void interleave(std::span<const uint32_t> pixels, size_t channels, uint8_t* to) {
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

Region Resampler::plan(const Stage& stage, int reduction) {
  for (const Axis axis : kAxes) taps_[axis].plan(stage.lines[axis], reduction);
  fill_ = stage.fill;
  return region();
}

Region Resampler::region() const {
  return {{taps_[kY].low, taps_[kX].low}, {taps_[kY].high, taps_[kX].high}};
}

void Resampler::run(Picture picture, const Format& format, uint8_t* to) {
  const auto& [rows, columns] = taps_;
  const size_t channels = format.channels();
  const bool blends_alpha = channels == 4 && (rows.blends || columns.blends);
  if (blends_alpha) picture = premultiplied(picture, region(), premultiplied_);
  const size_t size = (columns.high - columns.low) * channels;
  uint8_t* const blended = blended_.reserve(size + (columns.width * channels));
  const bool slack_will_do = columns.width * channels < kSlack / 2;
  pixels_.resize(columns.firsts.size());
  const std::span<uint32_t> pixels = std::span(pixels_).first(columns.places);

  for (size_t y = 0; y < rows.places; ++y) {
    if (rows.counts[y] == 0) {
      std::ranges::fill(pixels, fill_);
    } else {
      const uint8_t* row = picture.at(rows.low + rows.firsts[y], columns.low);
      if (rows.counts[y] > 1 || !slack_will_do) {
        const auto weights = std::span(rows.weights).subspan(y * rows.width, rows.counts[y]);
        kernels_->blend_rows(row, picture.stride, weights, size, blended);
        row = blended;
      }
      kernels_->blend_columns(row, channels, columns, pixels_.data());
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
