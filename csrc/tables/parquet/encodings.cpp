#include "tables/parquet/encodings.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tables/kernels.h"

namespace batchmill::tables::parquet {
namespace {

constexpr uint64_t kUnpackedAtOnce = 512;

[[noreturn]] void throw_unknown(Encoding encoding) {
  throw Unsupported(
      message("it has the encoding number ", static_cast<int>(encoding),
              ", which is not read for its type. Write it again with pyarrow's defaults"));
}

// The last group may lack the bytes of the numbers that only fill it up.
template <typename Value>
void unpack(ByteReader& reader, uint32_t bits, uint64_t groups, uint64_t count, Value* to) {
  const uint8_t* from = reader.take(ceil_div(count * bits, 8)).data();
  reader.skip(std::min((groups * bits) - ceil_div(count * bits, 8), reader.rest().size()));
  if constexpr (sizeof(Value) == 4) {
    kernels().unpack(from, bits, ceil_div(count, 8), to);  // The slack takes what is too much.
  } else {
    std::array<uint32_t, kUnpackedAtOnce> some;
    for (uint64_t at = 0; at < count; at += some.size(), from += some.size() / 8 * bits) {
      const uint64_t part = std::min(some.size(), count - at);
      kernels().unpack(from, bits, ceil_div(part, 8), some.data());
      std::copy_n(some.begin(), part, to + at);
    }
  }
}

template <typename Value>
void decode_hybrid(Bytes in, uint32_t bits, uint64_t count, Buffer& out) {
  if (bits > 8 * sizeof(Value)) throw CorruptData(message("it has numbers of ", bits, " bits"));
  ByteReader reader(in);
  for (auto* to = reinterpret_cast<Value*>(out.extend(count * sizeof(Value))); count > 0;) {
    const uint64_t head = reader.varint();
    const uint64_t length = std::min<uint64_t>(head >> 1, INT32_MAX);
    const uint64_t taken = std::min(count, (head & 1) != 0 ? 8 * length : length);
    if ((head & 1) != 0) {
      unpack(reader, bits, length, taken, to);
    } else {
      std::fill_n(to, taken, reader.little_endian(ceil_div(bits, 8)));
    }
    to += taken;
    count -= taken;
  }
}

uint64_t wide_bits_at(const uint8_t* from, uint64_t bits, uint64_t number) {
  const auto word = load<__uint128_t>(from + (number * bits / 8)) >> (number * bits % 8);
  return static_cast<uint64_t>(word) & (UINT64_MAX >> (64 - bits));
}

// Leaves the reader after the last miniblock that has any of them.
template <typename Value>
void decode_delta(ByteReader& reader, uint64_t count, Buffer& out) {
  if (count == 0 && reader.rest().empty()) return;
  const uint64_t block = reader.varint();
  const uint64_t miniblocks = reader.varint();
  const uint64_t each = miniblocks == 0 ? 0 : block / miniblocks;
  if (reader.varint() != count || each == 0 || each % 8 != 0 || each > INT32_MAX) {
    throw CorruptData("the header of its deltas is damaged");
  }
  auto value = static_cast<Value>(reader.zigzag());
  if (count == 0) return;
  auto* to = reinterpret_cast<Value*>(out.extend(count * sizeof(Value)));
  *to++ = value;
  for (--count; count > 0;) {
    const auto least = static_cast<Value>(reader.zigzag());
    for (const uint8_t bits : reader.take(miniblocks)) {
      const uint64_t taken = std::min(each, count);
      if (taken == 0) break;
      if (bits > 64) throw CorruptData(message("it has numbers of ", int{bits}, " bits"));
      if (bits <= 32) {
        unpack(reader, bits, each / 8, taken, to);
      } else {
        const uint8_t* const from = reader.take(ceil_div(taken * bits, 8)).data();
        reader.skip(std::min((each / 8 * bits) - ceil_div(taken * bits, 8), reader.rest().size()));
        for (uint64_t i = 0; i < taken; ++i) to[i] = wide_bits_at(from, bits, i);
      }
      for (Value& delta : std::span(to, taken)) delta = value += least + delta;
      to += taken;
      count -= taken;
    }
  }
}

template <size_t kWidth>
void join_streams(const uint8_t* __restrict from, size_t width, size_t count,
                  uint8_t* __restrict to) {
  width = kWidth > 0 ? kWidth : width;
  for (size_t i = 0; i < count; ++i) {
    for (size_t byte = 0; byte < width; ++byte) to[(i * width) + byte] = from[(byte * count) + i];
  }
}

void end_string(const Buffer& text, Buffer& ends) {
  if (text.size() > UINT32_MAX) throw Unsupported("its strings come to over 4 GiB");
  ends.push(static_cast<uint32_t>(text.size()));
}

}  // namespace

void decode_levels(Bytes in, uint8_t most, uint64_t count, Buffer& out) {
  decode_hybrid<uint8_t>(in, std::bit_width(most), count, out);
}

void decode_indices(Bytes in, uint64_t count, Buffer& out) {
  if (count == 0) return;
  ByteReader reader(in);
  const uint8_t bits = reader.take(1)[0];
  decode_hybrid<uint32_t>(reader.rest(), bits, count, out);
}

void decode_fixed(Encoding encoding, Bytes in, const Stored& leaf, uint64_t count, Buffer& out) {
  if (count == 0) return;
  ByteReader reader(in);
  const uint64_t size = count * leaf.width;
  if (leaf.physical == Physical::kBoolean && encoding == Encoding::kPlain) {
    ByteReader(in).skip(ceil_div(count, 8));
    unpack(reader, 1, ceil_div(count, 8), count, out.extend(count));
  } else if (leaf.physical == Physical::kBoolean && encoding == Encoding::kRle) {
    const size_t start = out.size();
    decode_levels(reader.take(reader.little_endian(4)), 1, count, out);
    for (uint8_t& value : std::span(out.data() + start, count)) value &= 1;
  } else if (encoding == Encoding::kPlain) {
    out.append(reader.take(size));
  } else if (encoding == Encoding::kDelta && leaf.physical == Physical::kInt32) {
    decode_delta<uint32_t>(reader, count, out);
  } else if (encoding == Encoding::kDelta && leaf.physical == Physical::kInt64) {
    decode_delta<uint64_t>(reader, count, out);
  } else if (encoding == Encoding::kByteStreamSplit && leaf.physical != Physical::kBoolean) {
    if (in.size() != size) throw CorruptData("its streams of bytes have the wrong size");
    const auto join = leaf.width == 4   ? join_streams<4>
                      : leaf.width == 8 ? join_streams<8>
                                        : join_streams<0>;
    join(in.data(), leaf.width, count, out.extend(size));
  } else if (encoding == Encoding::kDeltaStrings && leaf.physical == Physical::kFixedLength) {
    Buffer ends;
    const size_t start = out.size();
    decode_strings(encoding, in, count, out, ends);
    if (out.size() - start != size) throw CorruptData("its values have the wrong size");
  } else {
    throw_unknown(encoding);
  }
}

void decode_strings(Encoding encoding, Bytes in, uint64_t count, Buffer& text, Buffer& ends) {
  if (count == 0) return;
  ByteReader reader(in);
  Buffer shared;
  Buffer lengths;
  if (encoding == Encoding::kDeltaStrings) decode_delta<uint32_t>(reader, count, shared);
  if (encoding == Encoding::kDeltaStrings || encoding == Encoding::kDeltaLengths) {
    decode_delta<uint32_t>(reader, count, lengths);
  } else if (encoding != Encoding::kPlain) {
    throw_unknown(encoding);
  }
  uint64_t previous = text.size();
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t start = text.size();
    const uint64_t prefix = shared.size() > 0 ? shared.as<uint32_t>()[i] : 0;
    if (prefix > start - previous)
      throw CorruptData("a string shares more than the one before has");
    uint8_t* const to = text.extend(prefix);
    std::memcpy(to, text.data() + std::exchange(previous, start), prefix);
    text.append(
        reader.take(lengths.size() > 0 ? lengths.as<uint32_t>()[i] : reader.little_endian(4)));
    end_string(text, ends);
  }
}

void find_plain_strings(Bytes text, uint64_t start, uint64_t count, Buffer& ends) {
  ByteReader(text).skip(start + (4 * count));
  for (uint32_t& end : std::span(reinterpret_cast<uint32_t*>(ends.extend(4 * count)), count)) {
    start += uint64_t{4} + load<uint32_t>(text.data() + start);
    if (start > text.size()) throw CorruptData("a string in it runs past its end");
    end = start;
  }
}

}  // namespace batchmill::tables::parquet
