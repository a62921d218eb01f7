#include "records/example/varint.h"

#ifdef __aarch64__

#include <arm_neon.h>

namespace batchmill {
namespace {

uint64_t top_bits(const uint8_t* at) {
  const uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
  const auto weigh = [&](const uint8_t* from) {
    return vandq_u8(vcltzq_s8(vreinterpretq_s8_u8(vld1q_u8(from))), weights);
  };
  const uint8x16_t sums =
      vpaddq_u8(vpaddq_u8(weigh(at), weigh(at + 16)), vpaddq_u8(weigh(at + 32), weigh(at + 48)));
  return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

// Each lane starts with a varint. Shifting inserts join its groups.
uint64x2_t decode_lanes(uint64x2_t lanes) {
  const uint64x2_t more = vdupq_n_u64(kMoreBits);
  const uint64x2_t ends = vbicq_u64(more, lanes);
  const uint64x2_t to_first_end = veorq_u64(ends, vsubq_u64(ends, vdupq_n_u64(1)));
  const uint16x8_t groups = vreinterpretq_u16_u64(vbicq_u64(vandq_u64(lanes, to_first_end), more));
  const uint32x4_t pairs = vreinterpretq_u32_u16(vsliq_n_u16(groups, vshrq_n_u16(groups, 8), 7));
  const uint64x2_t halves = vreinterpretq_u64_u32(vsliq_n_u32(pairs, vshrq_n_u32(pairs, 16), 14));
  return vsliq_n_u64(halves, vshrq_n_u64(halves, 32), 28);
}

// The 8 bytes at the lowest bit of `starts`, which it clears.
uint64x1_t take_start(const uint8_t* at, uint64_t& starts) {
  const uint8x8_t word = vld1_u8(at + std::countr_zero(starts));
  starts &= starts - 1;
  return vreinterpret_u64_u8(word);
}

}  // namespace

uint64_t* decode_varints_native(Bytes packed, uint64_t* out) {
  const uint8_t* at = packed.data();
  const uint8_t* const end = at + packed.size();
  while (at < end) {
    const uint64_t valid = end - at < 64 ? (uint64_t{1} << (end - at)) - 1 : ~uint64_t{0};
    const uint64_t more = top_bits(at) & valid;
    const uint64_t ends = valid & ~more;
    if (ends == ~uint64_t{0}) {
      for (size_t i = 0; i < 64; ++i) *out++ = *at++;
    } else if (ends == 0 || has_long_varint(more)) {
      if (!decode_slowly(at, end, out)) return nullptr;
    } else {
      // Two at a time; what the last round decodes too many is overwritten or ignored.
      uint64_t* const filled = out + std::popcount(ends);
      for (uint64_t starts = (ends << 1) | 1; out < filled; out += 2) {
        const uint64x1_t first = take_start(at, starts);
        vst1q_u64(out, decode_lanes(vcombine_u64(first, take_start(at, starts))));
      }
      out = filled;
      at += std::bit_width(ends);
    }
  }
  return out;
}

}  // namespace batchmill

#endif
