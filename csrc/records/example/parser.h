#pragma once

#include <array>
#include <vector>

#include "records/example/adviser.h"
#include "records/example/key_table.h"
#include "records/parser.h"

namespace batchmill::example {

// Parses Example and SequenceExample records.
//
// One pass over each record notes where the wanted features are, and skips the others unread. Then
// each column is decoded for all the records, in a loop whose branches are the same every time.
class ExampleParser final : public Parser {
 public:
  // With `all_features`, the specs claim to be everything there is, and another feature is an
  // error.
  ExampleParser(std::vector<FeatureSpec> specs, AdviserPtr adviser, bool all_features);

  void parse(std::span<const Bytes> records, Columns out, size_t& at) const override;

 private:
  size_t locate_alike(std::span<const Bytes> records, Bytes* found, size_t stride) const;
  bool locate_usual(Bytes record, Bytes* found, size_t stride) const;
  void refuse_unknown(Bytes record, bool is_list, Entry entry, Scratch& scratch) const;
  [[noreturn]] void refuse(const FeatureSpec& spec, const Misfit& misfit, Bytes record) const;

  std::vector<FeatureSpec> specs_;
  AdviserPtr adviser_;
  bool all_features_;
  std::array<KeyTable, 2> keys_;  // Of features, and of feature lists.
};

}  // namespace batchmill::example
