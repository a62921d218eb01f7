#pragma once

#include "records/example/feature_spec.h"

namespace batchmill::example {

// Appends features to the column of one spec. Used by one thread, for one run of records.
class Decoder {
 public:
  Decoder(const FeatureSpec& spec, Column& out, Scratch& scratch);

  // Appends a row for each Feature or FeatureList message; a null one is absent. Throws Misfit, or
  // CorruptData, with `at` on the message at fault.
  void append_rows(std::span<const Bytes> messages, size_t& at);

 private:
  template <typename TryUsual>
  void append_scalars(std::span<const Bytes> messages, size_t& at, const TryUsual& try_usual);
  void append_list(Bytes message);
  void append_feature(Bytes message);
  void append_missing();
  uint64_t append_values(Feature feature);
  uint64_t append_cast(Scalar from, Bytes values);
  void append_encoded(Bytes list);

  const FeatureSpec& spec_;
  Column& out_;
  Scratch& scratch_;
  size_t width_;   // Of one value in the column.
  size_t level_;   // Of the offsets that delimit one feature's values.
  bool has_ends_;  // Whether there are such offsets.
  Buffer integers_;
};

}  // namespace batchmill::example
