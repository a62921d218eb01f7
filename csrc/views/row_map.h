#pragma once

#include <memory>

#include "sources/source.h"

namespace batchmill {

// Costly work on one row at a time, such as decoding an image. Immutable.
class RowTask {
 public:
  struct Row {
    std::span<const Column> columns;  // The task's inputs.
    size_t index;                     // Of the row in those.
    uint64_t key;                     // All its randomness.
    bool on_caller;                   // Whether Python may run. If not, throw NeedsCaller.
    size_t at = 0;                    // The input that an error is about.

    Bytes string(size_t input) const;
  };

  // By output: where the row's bytes go, or for a list the column to append to.
  struct Room {
    std::span<uint8_t* const> dense;
    Columns lists;
  };

  using Sides = std::vector<uint64_t>;

  // Used by one thread, for row after row.
  class Worker {
   public:
    virtual ~Worker() = default;
    // A list is ended only once nothing but a SchemaMismatch can be thrown.
    virtual void make(Row& row, Room room) = 0;
    // Appends the lists of a row that has failed.
    virtual void blank(Row& row, Columns lists) = 0;
    // For open outputs: sets each one's sides, or throws if it has other ones already.
    virtual void measure(Row& /*row*/, std::span<Sides> /*sides*/) {}
  };

  virtual ~RowTask() = default;
  virtual std::unique_ptr<Worker> worker() const = 0;
  // Enough to be worth a lock, and so few that nobody waits long for the last.
  virtual size_t rows_in_piece(size_t dense_bytes) const = 0;
};

struct RowMapOptions {
  size_t inputs;  // The base's first columns. The others are passed on.
  // A row that fails, other than by a SchemaMismatch, is blank and marked so.
  bool zeros = false;
  bool calls_back = false;  // Every row needs Python.
  bool draws = true;
};

// Shares the rows of a batch among threads. Its columns are the task's outputs, then with `zeros`
// whether each row is valid, and then those passed on.
SourcePtr row_map(const SourcePtr& base, Schema schema, std::shared_ptr<const RowTask> task,
                  RowMapOptions options);

}  // namespace batchmill
