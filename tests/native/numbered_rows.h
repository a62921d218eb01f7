#pragma once

#include <functional>

#include "base/error.h"
#include "sources/source.h"

namespace batchmill {

// A compressed source whose rows hold their own numbers. A test sets its hooks before reading, and
// they run on whichever thread does the work.
class NumberedRows final : public Source, public BlockStore {
 public:
  static constexpr uint64_t kBlockRows = 16;
  static constexpr uint64_t kBlockSize = kBlockRows * sizeof(uint64_t);

  explicit NumberedRows(uint64_t blocks, bool calls_back = false)
      : Source({{"row", Scalar::kUInt64, {}, 0, false, ""}}, blocks * kBlockRows,
               {true, calls_back}),
        BlockStore(blocks) {}

  std::function<void(uint64_t block)> on_decode = [](uint64_t) {};
  std::function<void(uint64_t row)> on_fill = [](uint64_t) {};
  std::function<void()> on_needs = [] {};

  Layout layout() const override { return Layout::chunked(size(), kBlockRows, kBlockSize); }

  void needs(Rows rows, Needs& needs) const override {
    if (!needs.wants_extents()) on_needs();  // Not when the reader probes the disk.
    for (const Range range : rows) {
      for (uint64_t i = range.first / kBlockRows; i * kBlockRows < range.end(); ++i) {
        needs.add(Block{this, i});
      }
    }
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    for (const Range range : request.rows) {
      for (uint64_t row = range.first; row < range.end(); ++row) {
        on_fill(row);
        const Bytes block = inputs.block({this, row / kBlockRows});
        out[0].values.append(block.subspan(row % kBlockRows * sizeof(row), sizeof(row)));
      }
    }
  }

  std::string locate(uint64_t row) const override { return message("row ", row); }

  uint64_t decoded_size(uint64_t /*block*/) const override { return kBlockSize; }

  void add_stored(uint64_t /*block*/, std::vector<Extent>& /*extents*/) const override {}

  Buffer decode(uint64_t block, Inputs& /*inputs*/) const override {
    on_decode(block);
    Buffer decoded;
    for (uint64_t i = 0; i < kBlockRows; ++i) decoded.push((block * kBlockRows) + i);
    return decoded;
  }
};

}  // namespace batchmill
