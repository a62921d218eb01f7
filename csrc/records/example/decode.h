#pragma once

#include "records/example/feature_spec.h"

namespace batchmill::example {

// Appends features to the column of one spec. Used by one thread, for one run of records.
class Decoder {
 public:
  Decoder(const FeatureSpec& spec, Column& out, Scratch& scratch, Buffer* lengths = nullptr);

  // Appends a row for each Feature or FeatureList message; a null one is absent. Throws Misfit, or
  // CorruptData, with `at` on the message at fault.
  void append_rows(std::span<const Bytes> messages, size_t& at);

 private:
  template <auto kReadLone>
  void append_scalars(std::span<const Bytes> messages, size_t& at);
  void append_list(Bytes message);
  void append_feature(const Bytes& message);
  void append_any(Bytes message);
  void append_missing();
  void end_feature(uint64_t count);
  uint64_t count_items(uint64_t count);
  uint64_t append_numbers(const uint8_t* packed, size_t size);
  uint64_t append_strings(Bytes list);
  uint64_t append_cast(Scalar from, Bytes values);
  uint64_t append_encoded(Bytes list);
  uint64_t append_array(Bytes encoded);

  const FeatureSpec& spec_;
  Column& out_;
  Scratch& scratch_;
  Buffer* lengths_;
  uint32_t list_tag_;
  size_t width_;   // Of one value in the column.
  size_t level_;   // Of the offsets that delimit one feature's values.
  bool has_ends_;  // Whether there are such offsets.
  bool counts_items_;
  Buffer integers_;
};

}  // namespace batchmill::example
