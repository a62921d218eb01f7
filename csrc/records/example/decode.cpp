#include "records/example/decode.h"

#include <algorithm>

#include "base/error.h"
#include "codec/decompress.h"
#include "columns/batch.h"
#include "columns/cast.h"
#include "memory/streaming.h"
#include "records/example/tensor_proto.h"
#include "records/example/usual.h"
#include "records/index.h"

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

std::string values(uint64_t count) { return message(count, count == 1 ? " value" : " values"); }

[[noreturn]] void refuse_count(const FeatureSpec& spec, uint64_t count) {
  throw Misfit{"has " + values(count), std::to_string(spec.count.value_or(0))};
}

}  // namespace

Decoder::Decoder(const FeatureSpec& spec, Column& out, Scratch& scratch, Buffer* lengths)
    : spec_(spec),
      out_(out),
      scratch_(scratch),
      lengths_(lengths),
      list_tag_(wire::tag(static_cast<uint32_t>(spec.kind), wire::kDelimited)),
      width_(size_of(spec.type.scalar)),
      level_(spec.type.is_bytes ? 1 : 0),
      has_ends_(spec.type.depth > level_ + (spec.is_list ? 1 : 0)),
      counts_items_(lengths != nullptr || spec.item_values > 1) {}

void Decoder::append_rows(std::span<const Bytes> messages, size_t& at) {
  const bool scalar = spec_.count == 1 && spec_.type.depth == 0;
  if (scalar && spec_.kind == Kind::kFloat && spec_.type.scalar == Scalar::kFloat32) {
    append_scalars<usual::lone_float>(messages, at);
  } else if (scalar && spec_.kind == Kind::kInt64 && spec_.type.scalar == Scalar::kInt64) {
    append_scalars<usual::lone_integer>(messages, at);
  } else if (spec_.is_list) {
    for (at = 0; at < messages.size(); ++at) append_list(messages[at]);
  } else {
    for (at = 0; at < messages.size(); ++at) append_feature(messages[at]);
  }
}

template <auto kReadLone>
void Decoder::append_scalars(std::span<const Bytes> messages, size_t& at) {
  const size_t width = width_;
  for (size_t next = 0; next < messages.size();) {
    uint8_t* const start = out_.values.reserve((messages.size() - next) * width);
    uint8_t* to = start;
    for (; next < messages.size() && kReadLone(messages[next].data(), messages[next].size(), to);
         ++next) {
      to += width;
    }
    out_.values.advance(to - start);
    at = next;
    if (next < messages.size()) append_any(messages[next++]);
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

[[gnu::always_inline]] inline void Decoder::append_feature(const Bytes& message) {
  const uint8_t* at = message.data();
  const uint8_t* const end = at + message.size();
  if (spec_.kind == Kind::kBytes || !usual::unwrap(at, end, list_tag_) ||
      !usual::unwrap(at, end, kFirst)) {
    append_any(message);
  } else {
    end_feature(append_numbers(at, end - at));
  }
}

void Decoder::append_any(Bytes message) {
  const Feature feature = read_feature(message, scratch_);
  if (feature.kind == Kind::kNone) {
    if (spec_.count) append_missing();
    end_feature(spec_.count.value_or(0));
  } else if (feature.kind != spec_.kind) {
    throw Misfit{batchmill::message("is a list of ", name_of(feature.kind)),
                 std::string(name_of(spec_.kind))};
  } else if (spec_.encoding != Encoding::kNone) {
    end_feature(append_encoded(feature.values));
  } else if (feature.kind == Kind::kBytes) {
    end_feature(append_strings(feature.values));
  } else {
    end_feature(append_numbers(feature.values.data(), feature.values.size()));
  }
}

[[gnu::always_inline]] inline void Decoder::end_feature(uint64_t count) {
  if (spec_.count && count != *spec_.count) refuse_count(spec_, count);
  const uint64_t items = counts_items_ ? count_items(count) : count;
  if (has_ends_) {
    out_.end_list(level_, items);
  } else if (!spec_.pad.empty()) {
    const uint64_t more = spec_.max_len - count;
    repeat_value(as_bytes(spec_.pad), more, out_.values.extend(more * width_));
  }
}

// Not inlined, to keep the loop over plain lists small.
[[gnu::noinline]] uint64_t Decoder::count_items(uint64_t count) {
  if (count % spec_.item_values != 0) {
    throw Misfit{"has " + values(count), message("a multiple of ", spec_.item_values)};
  }
  if (lengths_ != nullptr) lengths_->push(count / spec_.item_values);
  return count / spec_.item_values;
}

void Decoder::append_missing() {
  if (!spec_.fallback) {
    throw Misfit{"is missing", values(*spec_.count) + " and has no default"};
  }
  for (const std::string& value : *spec_.fallback) {
    out_.values.append(as_bytes(value));
    if (spec_.type.is_bytes) out_.end_list(0, value.size());
  }
}

[[gnu::always_inline]] inline uint64_t Decoder::append_numbers(const uint8_t* packed, size_t size) {
  if (spec_.kind == Kind::kInt64) {
    if (spec_.type.scalar == Scalar::kInt64 || spec_.wraps) {
      return append_varints({packed, size}, spec_.max_len, out_.values);
    }
    integers_.truncate(0);
    append_varints({packed, size}, spec_.max_len, integers_);
    return append_cast(Scalar::kInt64, integers_.bytes());
  }
  if (size % 4 != 0) wire::throw_malformed("a list ends inside a number");
  const uint64_t count = std::min<uint64_t>(size / 4, spec_.max_len);
  if (spec_.type.scalar != Scalar::kFloat32)
    return append_cast(Scalar::kFloat32, {packed, 4 * count});
  out_.values.append({packed, 4 * count});
  return count;
}

uint64_t Decoder::append_strings(Bytes list) {
  uint64_t count = 0;
  for_each_member(list, [&](Bytes string) {
    if (count == spec_.max_len) return;
    append_streaming(out_.values, string);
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
                 std::string(name_of(spec_.type.scalar))};
  }
  return count;
}

uint64_t Decoder::append_encoded(Bytes list) {
  uint64_t strings = 0;
  for_each_member(list, [&](Bytes /*string*/) { ++strings; });
  const bool are_items = strings != 1;
  if (are_items && spec_.count) throw Misfit{"has " + values(strings), "one encoded array"};
  uint64_t count = 0;
  for_each_member(list, [&](Bytes string) {
    if (are_items && count >= spec_.max_len) return;
    const uint64_t added = append_array(string);
    if (are_items && added != spec_.item_values) {
      throw Misfit{"has " + values(strings), "one encoded array, or one for each item"};
    }
    count += added;
  });
  return count;
}

uint64_t Decoder::append_array(Bytes encoded) {
  Buffer inflated;
  if (spec_.encoding == Encoding::kZlib) {
    inflated = inflate_unsized(encoded, false, kLargestRecord);
    encoded = inflated.bytes();
  }
  if (spec_.encoding == Encoding::kTensor) encoded = tensor_content(encoded, spec_.type, scratch_);
  if (!spec_.count) {
    if (const uint64_t item = spec_.item_values * width_; encoded.size() % item != 0) {
      throw Misfit{message("holds ", encoded.size(), " bytes"), message("a multiple of ", item)};
    }
    encoded = encoded.first(std::min<uint64_t>(encoded.size() / width_, spec_.max_len) * width_);
  } else if (encoded.size() != spec_.type.item_bytes()) {
    throw Misfit{message("holds ", encoded.size(), " bytes"),
                 message(spec_.type.item_bytes(), " (", values(*spec_.count), " of ",
                         name_of(spec_.type.scalar), ")")};
  }
  if (spec_.type.scalar == Scalar::kBool) {
    append_cast(Scalar::kUInt8, encoded);
  } else {
    append_streaming(out_.values, encoded);
  }
  return encoded.size() / width_;
}

}  // namespace batchmill::example
