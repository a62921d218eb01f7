#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/rows.h"
#include "columns/column.h"
#include "order/layout.h"
#include "sources/inputs.h"
#include "sources/needs.h"

namespace batchmill {

class Source;
using SourcePtr = std::shared_ptr<Source>;

// A column of a selection: a source's columns `inputs`, cast to `type` and interleaved value by
// value.
struct Output {
  ColumnType type;
  std::vector<size_t> inputs;
};

Schema schema_of(std::span<const Output> outputs);

// What a source is asked for.
struct Request {
  Rows rows;
  std::span<const uint64_t> keys{};  // One for each row, if the source draws.

  // Asks for `next`, with as many of the keys that are left as it has rows.
  Request take(Rows next) { return {next, take_first(keys, keys.empty() ? 0 : count_rows(next))}; }
};

// Cuts a request as `for_each_tile` cuts rows.
template <typename Visit>
void for_each_tile(Request request, uint64_t size, const Visit& visit) {
  for_each_tile(request.rows, size, [&](Rows tile) { return visit(request.take(tile)); });
}

// Rows that can be read by number, over all the files of a data set. Immutable and lock-free: any
// number of threads may call it at once. Callers pass only rows below `size`.
class Source {
 public:
  struct Traits {
    // Some rows lie in blocks that must be decoded.
    bool compressed = false;
    // `fill` runs Python. It is then called on the consumer's thread, and once a batch.
    bool calls_back = false;
    // Some rows lie in remote files.
    bool remote = false;
    // Some of those point at more bytes, which only a second round of `needs` can name.
    bool refers = false;
    // `fill` takes randomness from the request's keys, so a view that cuts or reorders its rows
    // must do the same to those.
    bool draws = false;
    // Rows are costly, and `fill` shares them among threads.
    bool in_pieces = false;

    Traits operator|(Traits other) const {
      return {compressed || other.compressed, calls_back || other.calls_back,
              remote || other.remote,         refers || other.refers,
              draws || other.draws,           in_pieces || other.in_pieces};
    }
  };

  Source(Schema schema, uint64_t size, Traits traits)
      : schema_(std::move(schema)), size_(size), traits_(traits) {}
  virtual ~Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  const Schema& schema() const { return schema_; }
  uint64_t size() const { return size_; }
  Traits traits() const { return traits_; }

  // May take time in proportion to the number of blocks; a loader asks once.
  virtual Layout layout() const = 0;

  // Reports what `fill` would read for these rows, without reading it.
  virtual void needs(Rows rows, Needs& needs) const = 0;

  // Appends the rows to `out`, which has a column for each of the schema's. Errors name the place.
  virtual void fill(Request request, Inputs& inputs, Columns out) const = 0;

  // Whether `fill` would have to fetch or decode on the spot, and so should read in ascending
  // order.
  bool must_load(const Inputs& inputs) const {
    return (traits_.compressed || traits_.remote) && !inputs.prepared;
  }

  // How many rows a view should ask for at a time: `wanted`, or all of them where each call would
  // run Python, load the same blocks again or leave threads idle.
  uint64_t tile_size(const Inputs& inputs, uint64_t wanted) const {
    return traits_.calls_back || traits_.in_pieces || must_load(inputs) ? UINT64_MAX : wanted;
  }

  // The place of a row, for an error message: `train-3.tfrecord, record 17`.
  virtual std::string locate(uint64_t row) const = 0;

  // A source of these columns with the same layout, if it has a quicker way to them than being
  // read and then converted. Otherwise null.
  virtual SourcePtr selected(const std::vector<Output>& /*outputs*/) const { return nullptr; }

  // A source that fills the rows of `parts` end to end, if it can take them in any order without
  // sorting them by part. Otherwise null. This one is the first of the parts.
  virtual SourcePtr joined(std::span<const SourcePtr> /*parts*/) const { return nullptr; }

  // The next two say how the rows lie in parts. Views answer them from their bases, and at the
  // bottom only an `outline` knows, so a format need not.

  // Cuts the rows into runs of neighbours, each in one part: their first rows, and then the total.
  // A run may be empty. Without `gaps`, it may also pass over rows that a view leaves out.
  virtual std::vector<uint64_t> seams(bool /*gaps*/) const { return {0, size_}; }

  // Appends a count for each part: the sum of the `count`s of the ranges that start in it.
  virtual void count_by_part(Rows /*runs*/, std::vector<uint64_t>& /*counts*/) const {}

 private:
  Schema schema_;
  uint64_t size_;
  Traits traits_;
};

// The parts, if all are of that class. Otherwise none.
template <typename Kind>
std::vector<const Kind*> all_as(std::span<const SourcePtr> parts) {
  std::vector<const Kind*> all;
  for (const auto& part : parts) {
    if (!all.emplace_back(dynamic_cast<const Kind*>(part.get()))) return {};
  }
  return all;
}

// A source with the rows of another, and columns of its own making.
class Adapter : public Source {
 public:
  Adapter(const SourcePtr& base, Schema schema, Traits traits)
      : Source(std::move(schema), base->size(), traits), base_(base) {}

  Layout layout() const final { return base_->layout(); }
  void needs(Rows rows, Needs& needs) const final { base_->needs(rows, needs); }
  std::string locate(uint64_t row) const final { return base_->locate(row); }

 protected:
  const Source& base() const { return *base_; }

 private:
  SourcePtr base_;
};

// Has `fill` read the rows in ascending order, and appends them to `out` in the order given. A
// compressed source reads through this unless its inputs are prepared, so that it decodes each
// block once however little it may hold.
void fill_ascending(const Schema& schema, Rows rows, Columns out,
                    const std::function<void(Rows, Columns)>& fill);

}  // namespace batchmill
