#include "records/example/decode.h"

#include <algorithm>

#include "base/error.h"
#include "columns/batch.h"
#include "columns/cast.h"
#include "records/example/tensor_proto.h"
#include "records/example/varint.h"

namespace batchmill::example {
namespace {

// Appends the first `most` varints.
[[gnu::always_inline]] inline uint64_t append_varints(Bytes packed, uint64_t most, Buffer& to) {
  auto* const first = reinterpret_cast<uint64_t*>(to.reserve(packed.size() * sizeof(uint64_t)));
  const uint64_t* const end = decode_varints(packed, first);
  if (end == nullptr) wire::throw_malformed("a number is cut or too long");
  const uint64_t count = std::min<uint64_t>(end - first, most);
  to.advance(count * sizeof(uint64_t));
  return count;
}

// The whole Feature of a single float is 4 known bytes and the value.
bool try_lone_float(Bytes message, Buffer& to) {
  if (message.size() != 8 || load<uint32_t>(message.data()) != 0x04'0a'06'12) return false;
  to.push(load<float>(message.data() + 4));
  return true;
}

// That of a single integer is 4 bytes that follow from its size, and the varint.
bool try_lone_integer(Bytes message, Buffer& to) {
  const size_t size = message.size() - 4;
  if (size - 1 >= 8 || load<uint32_t>(message.data()) != 0x00'0a'02'1a + (size * 0x01'00'01'00)) {
    return false;
  }
  const uint64_t mask = ~uint64_t{0} >> (64 - (8 * size));
  const uint64_t word = load<uint64_t>(message.data() + 4) & mask;
  if ((word & kMoreBits) != ((mask >> 8) & kMoreBits)) return false;
  to.push(join_groups(word));
  return true;
}

std::string values(uint64_t count) { return message(count, count == 1 ? " value" : " values"); }

std::string_view dtype_of(const FeatureSpec& spec) {
  return spec.kind == Kind::kBytes ? "bytes" : name_of(spec.type.scalar);
}

}  // namespace

Decoder::Decoder(const FeatureSpec& spec, Column& out, Scratch& scratch)
    : spec_(spec),
      out_(out),
      scratch_(scratch),
      width_(size_of(spec.type.scalar)),
      level_(spec.type.is_bytes ? 1 : 0),
      has_ends_(spec.type.depth > level_ + (spec.is_list ? 1 : 0)) {}

void Decoder::append_rows(std::span<const Bytes> messages, size_t& at) {
  const bool scalar = spec_.count == 1 && spec_.type.depth == 0;
  if (scalar && spec_.kind == Kind::kFloat && spec_.type.scalar == Scalar::kFloat32) {
    append_scalars(messages, at, [&](Bytes one) { return try_lone_float(one, out_.values); });
  } else if (scalar && spec_.kind == Kind::kInt64 && spec_.type.scalar == Scalar::kInt64) {
    append_scalars(messages, at, [&](Bytes one) { return try_lone_integer(one, out_.values); });
  } else if (spec_.is_list) {
    for (at = 0; at < messages.size(); ++at) append_list(messages[at]);
  } else {
    for (at = 0; at < messages.size(); ++at) append_feature(messages[at]);
  }
}

template <typename TryUsual>
void Decoder::append_scalars(std::span<const Bytes> messages, size_t& at,
                             const TryUsual& try_usual) {
  for (size_t i = 0; i < messages.size(); ++i) {
    if (!try_usual(messages[i])) append_feature(messages[at = i]);
  }
}

void Decoder::append_list(Bytes message) {
  if (message.data() == nullptr && spec_.count && !spec_.fallback) append_missing();
  uint64_t steps = 0;
  try {
    for_each_member(message, [&](Bytes step) {
      append_feature(step);
      ++steps;
    });
  } catch (Misfit& misfit) {
    misfit.found += batchmill::message(" in step ", steps);
    throw;
  }
  out_.end_list(spec_.type.depth - 1, steps);
}

void Decoder::append_feature(Bytes message) {
  const Feature feature = read_feature(message, scratch_);
  uint64_t count = 0;
  if (feature.kind == spec_.kind) [[likely]] {
    if (spec_.encoding != Encoding::kNone) {
      append_encoded(feature.values);
      return;
    }
    count = append_values(feature);
    if (spec_.count && count != *spec_.count) {
      throw Misfit{"has " + values(count), std::to_string(*spec_.count), dtype_of(spec_)};
    }
  } else if (feature.kind != Kind::kNone) {
    throw Misfit{batchmill::message("is a list of ", name_of(feature.kind)),
                 std::string(name_of(spec_.kind)), name_of(feature.kind)};
  } else if (spec_.count) {
    append_missing();
    count = *spec_.count;
  }

  if (has_ends_) {
    out_.end_list(level_, count);
  } else if (!spec_.pad.empty()) {
    const uint64_t more = spec_.max_len - count;
    repeat_value(as_bytes(spec_.pad), more, out_.values.extend(more * width_));
  }
}

void Decoder::append_missing() {
  if (!spec_.fallback) {
    throw Misfit{"is missing", values(*spec_.count) + " and has no default", dtype_of(spec_)};
  }
  for (const std::string& value : *spec_.fallback) {
    out_.values.append(as_bytes(value));
    if (spec_.type.is_bytes) out_.end_list(0, value.size());
  }
}

inline uint64_t Decoder::append_values(Feature feature) {
  if (feature.kind == Kind::kInt64) {
    if (spec_.type.scalar == Scalar::kInt64) {
      return append_varints(feature.values, spec_.max_len, out_.values);
    }
    integers_.truncate(0);
    append_varints(feature.values, spec_.max_len, integers_);
    return append_cast(Scalar::kInt64, integers_.bytes());
  }
  if (feature.kind == Kind::kFloat) {
    if (feature.values.size() % 4 != 0) wire::throw_malformed("a list ends inside a number");
    const uint64_t count = std::min(feature.values.size() / 4, spec_.max_len);
    const Bytes kept = feature.values.first(4 * count);
    if (spec_.type.scalar != Scalar::kFloat32) return append_cast(Scalar::kFloat32, kept);
    out_.values.append(kept);
    return count;
  }
  uint64_t count = 0;
  for_each_member(feature.values, [&](Bytes string) {
    if (count == spec_.max_len) return;
    out_.values.append(string);
    out_.end_list(0, string.size());
    ++count;
  });
  return count;
}

uint64_t Decoder::append_cast(Scalar from, Bytes values) {
  const uint64_t count = values.size() / size_of(from);
  const size_t done = cast(from, values, spec_.type.scalar, out_.values.extend(count * width_));
  if (done < count) {
    throw Misfit{describe_misfit(from, values, done, spec_.type.scalar),
                 std::string(dtype_of(spec_)), name_of(from)};
  }
  return count;
}

void Decoder::append_encoded(Bytes list) {
  Bytes encoded;
  uint64_t strings = 0;
  for_each_member(list, [&](Bytes string) {
    encoded = string;
    ++strings;
  });
  if (strings != 1) throw Misfit{"has " + values(strings), "one encoded array", "bytes"};
  if (spec_.encoding == Encoding::kTensor) encoded = tensor_content(encoded, spec_.type, scratch_);
  if (encoded.size() != spec_.type.item_bytes()) {
    throw Misfit{message("holds ", encoded.size(), " bytes"),
                 message(spec_.type.item_bytes(), " (", values(*spec_.count), " of ",
                         name_of(spec_.type.scalar), ")"),
                 "bytes"};
  }
  if (spec_.type.scalar == Scalar::kBool) {
    append_cast(Scalar::kUInt8, encoded);
  } else {
    out_.values.append(encoded);
  }
}

}  // namespace batchmill::example
