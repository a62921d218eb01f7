#include "audio/resampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <list>
#include <numbers>
#include <numeric>

#include "base/cpu.h"
#include "base/error.h"

namespace batchmill::audio {
namespace {

// Kaiser's rules for 88 dB, with the cutoff in the middle of the last tenth.
constexpr double kShape = 8.74;
constexpr double kLength = 112;  // In samples of the lower rate.
constexpr double kCutoff = 0.95;
constexpr size_t kMostWeights = size_t{1} << 24;
constexpr size_t kTogether = 4;

double bessel(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > 1e-12 * sum; ++k) sum += term *= x * x / (4.0 * k * k);
  return sum;
}

using Eight = float __attribute__((vector_size(32)));

[[gnu::always_inline]] inline void dot(const float* weights, size_t taps, const float* from,
                                       size_t stride, float* sums) {
  Eight totals[2 * kTogether]{};  // NOLINT(*-avoid-c-arrays)
  for (size_t tap = 0; tap < taps; tap += 16) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 2 * kTogether; ++i) {
      const size_t at = tap + (i % 2 * 8);
      Eight weight;
      Eight sample;
      std::memcpy(&weight, weights + at, sizeof weight);
      std::memcpy(&sample, from + (i / 2 * stride) + at, sizeof sample);
      totals[i] += weight * sample;
    }
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < kTogether; ++i) {
    const Eight both = totals[2 * i] + totals[(2 * i) + 1];
    sums[i] =
        ((both[0] + both[4]) + (both[1] + both[5])) + ((both[2] + both[6]) + (both[3] + both[7]));
  }
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void dot_avx2(const float* weights, size_t taps, const float* from,
                                          size_t stride, float* sums) {
  dot(weights, taps, from, stride, sums);
}
#endif

}  // namespace

void Resampler::plain_dot(const float* weights, size_t taps, const float* from, size_t stride,
                          float* sums) {
  dot(weights, taps, from, stride, sums);
}

Resampler::Dot Resampler::best_dot() {
#ifdef __x86_64__
  static const bool has_fma = use_native_kernels() && __builtin_cpu_supports("fma");
  if (has_fma) return dot_avx2;
#endif
  return plain_dot;
}

Resampler::Resampler(uint32_t from_rate, uint32_t to_rate)
    : inputs_(from_rate / std::gcd(from_rate, to_rate)),
      phases_(to_rate / std::gcd(from_rate, to_rate)) {
  const double narrowing = std::min(1.0, static_cast<double>(to_rate) / from_rate);
  taps_ = 16 * static_cast<size_t>(std::ceil(kLength / narrowing / 16));
  if (taps_ * phases_ > kMostWeights)
    throw Unsupported(message("a rate of ", from_rate, " has too little in common with ", to_rate,
                              " to be resampled"));
  const double half = static_cast<double>(taps_) / 2;
  std::vector<double> own(taps_);
  for (uint64_t phase = 0; phase < phases_; ++phase) {
    const double past =
        static_cast<double>(phase * inputs_ % phases_) / static_cast<double>(phases_);
    for (size_t tap = 0; tap < taps_; ++tap) {
      const double distance = static_cast<double>(tap) + 1 - half - past;
      const double angle = std::numbers::pi * kCutoff * narrowing * distance;
      own[tap] = (angle == 0 ? 1 : std::sin(angle) / angle) *
                 bessel(kShape * std::sqrt(1 - (distance * distance / half / half)));
    }
    const double total = std::reduce(own.begin(), own.end());
    for (const double weight : own) weights_.push_back(static_cast<float>(weight / total));
  }
}

const Resampler& Resampler::between(uint32_t from_rate, uint32_t to_rate) {
  constexpr size_t kKept = 8;
  thread_local std::list<std::pair<std::pair<uint32_t, uint32_t>, Resampler>> made;
  const std::pair rates(from_rate, to_rate);
  for (const auto& [own, resampler] : made) {
    if (own == rates) return resampler;
  }
  if (made.size() == kKept) made.pop_front();
  return made.emplace_back(rates, Resampler(from_rate, to_rate)).second;
}

std::pair<int64_t, uint64_t> Resampler::needs(Range samples) const {
  const uint64_t first = first_of(samples.first);
  return {first + 1 - (taps_ / 2), first_of(samples.end()) - first + taps_};
}

// Samples of one phase share their weights, and so are made together.
void Resampler::run(const float* input, Range samples, float* to, size_t step, Dot dot) const {
  const uint64_t start = first_of(samples.first);
  std::array<float, kTogether> sums{};
  for (uint64_t round = 0; round < samples.count; round += kTogether * phases_) {
    uint64_t phase = samples.first % phases_;
    uint64_t place = first_of(samples.first + round) - start;
    uint64_t past = phase * inputs_ % phases_;
    const auto [whole, part] = std::pair(inputs_ / phases_, inputs_ % phases_);
    for (uint64_t at = round; at < std::min(round + phases_, samples.count); ++at) {
      const float* const weights = &weights_[phase * taps_];
      const bool has_all = at + ((kTogether - 1) * phases_) < samples.count;
      if (has_all) dot(weights, taps_, input + place, inputs_, sums.data());
      for (size_t i = 0; i < kTogether && at + (i * phases_) < samples.count; ++i) {
        if (!has_all) dot(weights, taps_, input + place + (i * inputs_), 0, sums.data());
        to[(at + (i * phases_)) * step] = sums[i];
      }
      phase = phase + 1 == phases_ ? 0 : phase + 1;
      past += part;
      place += whole + (past >= phases_ ? 1 : 0);
      past -= past >= phases_ ? phases_ : 0;
    }
  }
}

}  // namespace batchmill::audio
