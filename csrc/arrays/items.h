// Items that stand for something else than their own bytes: text, a code, or a reference.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "columns/column.h"
#include "sources/inputs.h"
#include "storage/file.h"

namespace batchmill {

// One column of one batch, while its items are decoded.
struct Decoding {
  const ColumnType& type;
  Inputs& inputs;
  Column& out;
  // Where the last item's data ended. Data is mostly stored in order, so a search may start there.
  const void* last_file = nullptr;
  uint64_t last_group = 0;
  uint64_t last_end = 0;
};

// Immutable, and safe to share between threads.
class ItemDecoder {
 public:
  virtual ~ItemDecoder() = default;

  // The size of an item; zero if any will do.
  virtual uint64_t item_size() const { return 0; }

  // Whether `append` takes any number of items at once, and gives one value for each.
  virtual bool is_elementwise() const { return false; }

  // How much the items of all rows refer to, where that is known.
  virtual uint64_t referenced_bytes() const { return 0; }

  // Reports the bytes of a file that `append` is expected to read for this item.
  virtual void needs(Bytes /*item*/, const ColumnType& /*type*/, Needs& /*needs*/) const {}

  // Whether those are remote.
  virtual bool refers_afar() const { return false; }

  // Appends the item's values to the column, and gives the length of the list that they make.
  virtual uint64_t append(Bytes item, Decoding& decoding) const = 0;
};

using ItemDecoderPtr = std::shared_ptr<ItemDecoder>;

enum class Padding : uint8_t {
  kNone,
  kZeros,       // Trailing NULs.
  kTerminator,  // All from the first NUL on.
  kSpaces,      // Trailing spaces and NULs.
};

// Fixed-width strings. One that equals `missing` becomes empty.
ItemDecoderPtr padded_text(Padding padding, std::string missing);

// Whether such a string, padded with zeros, is other than `missing`: one bool.
ItemDecoderPtr text_is_present(std::string missing);

// NumPy's fixed-width text, as UTF-8.
ItemDecoderPtr utf32_text();

// Signed codes into a table. Code i stands for steps [ends[i + 1], ends[i + 2]) of `steps`, and -1
// for the first entry if `has_missing`. `steps` must outlive the decoder.
ItemDecoderPtr lookup(Bytes steps, uint64_t step_size, std::vector<uint64_t> ends,
                      bool has_missing);

// Numbers that were packed as the CF conventions say. Each becomes a float32 or a float64, and then
// NaN if it is among `missing`, and otherwise value * scale + offset.
ItemDecoderPtr unpacking(Scalar stored, double scale, double offset, std::vector<double> missing);

// Counts of `unit` nanoseconds from an origin, as int64 nanoseconds from 1970. Those that are NaN
// or among `missing` become NumPy's NaT.
struct Timing {
  Scalar stored;
  double scale;  // These two are applied first, as in `unpacking`.
  double offset;
  std::vector<double> missing;
  int64_t unit;
  int64_t origin_seconds;
  int64_t origin_nanoseconds;
};
ItemDecoderPtr times(Timing timing);

// HDF5's references to variable-length data in its global heap. Addresses count from `base`.
ItemDecoderPtr heap_reference(FilePtr file, uint64_t base, uint64_t swap_width);

// Strided arrays, each given as int64s: its offset in the file, its shape and its byte strides.
ItemDecoderPtr strided_reference(FilePtr file, uint64_t rank, uint64_t swap_width, uint64_t bytes);

}  // namespace batchmill
