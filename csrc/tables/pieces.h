// What a format of tables has to say: one leaf of one file is a run of pieces, each of which opens
// as arrays in Arrow's layout. Arrow files have them so, and Parquet pages are decoded to that.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sources/inputs.h"
#include "sources/needs.h"

namespace batchmill::tables {

inline constexpr size_t kMostSteps = 11;

// The way from a row to the values of one column, the same in all its pieces.
struct Leaf {
  struct Step {
    enum class Kind : uint8_t { kStruct, kList, kFixedList };
    Kind kind;
    uint64_t size = 0;  // The bytes of a list's offset, or the length of a fixed list.
  };
  enum class Layout : uint8_t { kBits, kFixed, kStrings, kViews, kNulls };

  std::vector<Step> steps;
  Layout layout = Layout::kFixed;
  uint64_t width = 0;  // The bytes of a value, or of a string's offset.
};

// One array. `offset + length` slots have been found to lie in `valid` and `items`, but what those
// hold is not trusted.
struct Node {
  const uint8_t* valid = nullptr;  // A bit for each slot; null if none is missing.
  const uint8_t* items = nullptr;  // Offsets, values or indices.
  uint64_t offset = 0;
  uint64_t length = 0;
};

// A piece, for as long as the inputs hold it.
struct Opened {
  std::array<Node, kMostSteps + 1> nodes;  // One for each step, and then the leaf.
  uint64_t index_width = 0;                // If not 0, the leaf has indices into `dictionary`.
  Node dictionary;
  std::vector<Bytes> texts;  // What strings point into.
  uint64_t gap = 0;          // So many bytes at the start of each string are no part of it.
};

// Immutable, and safe to share between threads.
class Pieces {
 public:
  // A piece's decoded bytes, and those of what it shares with its neighbours of the same number.
  struct Cost {
    uint64_t own = 0;
    uint64_t shared = 0;
    uint64_t shared_number = 0;
  };

  virtual ~Pieces() = default;

  // The first row of each piece, and then the total.
  const std::vector<uint64_t>& bounds() const { return bounds_; }
  // Whether they are decoded or fetched as blocks.
  virtual bool in_blocks() const = 0;
  virtual bool remote() const = 0;
  virtual Cost cost(size_t piece) const = 0;
  virtual void needs(size_t piece, Needs& needs) const = 0;
  // The one among those that it shares with its neighbours, if that is one block.
  virtual std::optional<Block> shared(size_t /*piece*/) const { return std::nullopt; }
  // Sets all of `opened` that its leaf has. Errors name the file and the place.
  virtual void open(size_t piece, Inputs& inputs, Opened& opened) const = 0;
  // Such as `row group 3, page 17`.
  virtual std::string place(size_t piece) const = 0;

 protected:
  std::vector<uint64_t> bounds_{0};
};

using PiecesPtr = std::shared_ptr<Pieces>;

}  // namespace batchmill::tables
