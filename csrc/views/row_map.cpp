#include "views/row_map.h"

#include <algorithm>

#include "base/error.h"

namespace batchmill {
namespace {

// One call of `fill`.
class RowMapping {
 public:
  RowMapping(const Source& source, const Source& base, const RowTask& task,
             const RowMapOptions& options, Request request, Columns out)
      : source_(source),
        base_(base),
        task_(task),
        options_(options),
        passed_(out.last(base.schema().size() - options.inputs)),
        out_(out.first(out.size() - passed_.size() - (options.zeros ? 1 : 0))),
        flags_(options.zeros ? &out[out_.size()] : nullptr),
        request_(request) {
    for (const Range range : request.rows) {
      for (uint64_t row = range.first; row < range.end(); ++row) rows_.push_back(row);
    }
    valid_.assign(rows_.size(), 1);
  }

  void run(Inputs& inputs) {
    // A piece reads its own rows where it can, so that they are in the cache when it decodes them.
    const bool is_open =
        std::ranges::any_of(std::span(source_.schema()).first(out_.size()), &ColumnType::is_open);
    if (inputs.on_caller || base_.traits().draws || is_open || base_.must_load(inputs)) {
      read_all(inputs);
    }
    each_ = std::max<size_t>(1, task_.rows_in_piece(make_room(is_open, inputs.on_caller)));
    pieces_.resize(ceil_div(rows_.size(), each_));
    // All threads take what the core can do, and the caller the pieces that are left.
    if (!options_.calls_back) {
      inputs.in_pieces(pieces_.size(), [&](size_t number, Inputs& own) {
        try {
          make_piece(number, own, false);
        } catch (const NeedsCaller&) {
          if (!inputs.on_caller) throw;
        }
      });
    }
    for (size_t number = 0; number < pieces_.size(); ++number) {
      if (!pieces_[number].is_made) make_piece(number, inputs, true);
      hand_over(number);
    }
    if (flags_ != nullptr) flags_->values.append(valid_);
  }

 private:
  struct Piece {
    std::vector<Column> read;  // The base's columns, unless all rows were read at once.
    std::vector<Column> lists;
    bool is_made = false;
  };

  // Where an output's rows go, if it is no list.
  struct Canvas {
    uint8_t* start = nullptr;
    size_t row_bytes = 0;
  };

  Range rows_of(size_t piece) const {
    return {piece * each_, std::min(each_, rows_.size() - (piece * each_))};
  }

  RowTask::Row row_at(size_t row, std::span<const Column> columns, size_t first,
                      bool on_caller) const {
    const uint64_t key = request_.keys.empty() ? 0 : request_.keys[row];
    return {columns.first(options_.inputs), row - first, key, on_caller};
  }

  // The columns that are passed on are lent to the base, which appends to them.
  void read_all(Inputs& inputs) {
    all_.resize(base_.schema().size());
    const Columns lent = std::span(all_).subspan(options_.inputs);
    std::ranges::swap_ranges(passed_, lent);
    base_.fill(request_, inputs, all_);
    std::ranges::swap_ranges(passed_, lent);
    inputs.release();  // A file that has changed must not be blamed on its rows.
  }

  // Gives the dense bytes of one row.
  size_t make_room(bool is_open, bool on_caller) {
    std::vector<RowTask::Sides> sides;
    for (const Column& column : out_) sides.push_back(column.sides);
    const auto worker = is_open ? task_.worker() : nullptr;
    for (size_t row = 0; is_open && row < rows_.size(); ++row) {
      RowTask::Row own = row_at(row, all_, 0, on_caller);
      attempt(row, own, [&] { worker->measure(own, sides); });
    }
    size_t total = 0;
    for (size_t i = 0; i < out_.size(); ++i) {
      const ColumnType& type = source_.schema()[i];
      size_t bytes =
          type.depth > 0 || (type.is_open && sides[i].empty()) ? 0 : size_of(type.scalar);
      for (const uint64_t length : type.shape)
        bytes *= type.is_open ? std::max<uint64_t>(length, 1) : length;
      for (const uint64_t length : out_[i].sides = sides[i]) bytes *= length;
      // Blank rows wait until a row has told their size.
      const size_t blank = std::exchange(out_[i].unsized_rows, 0);
      if (type.is_open && bytes == 0) out_[i].unsized_rows = blank + rows_.size();
      uint8_t* const start = out_[i].values.extend((blank + rows_.size()) * bytes);
      std::memset(start, 0, blank * bytes);
      canvases_.push_back({start + (blank * bytes), bytes});
      total += bytes;
    }
    return total;
  }

  void make_piece(size_t number, Inputs& inputs, bool on_caller) {
    const Range own = rows_of(number);
    Piece& piece = pieces_[number] = {std::vector<Column>(all_.empty() ? base_.schema().size() : 0),
                                      std::vector<Column>(out_.size())};
    if (all_.empty()) {
      std::vector<Range> rows;
      for (const uint64_t row : std::span(rows_).subspan(own.first, own.count))
        add_rows(rows, {row, 1});
      base_.fill({rows}, inputs, piece.read);
    }
    for (size_t i = 0; i < out_.size(); ++i) piece.lists[i].wants_values = out_[i].wants_values;
    const auto worker = task_.worker();
    std::vector<uint8_t*> dense(out_.size());
    std::vector<size_t> sizes(out_.size());
    for (size_t row = own.first; row < own.end(); ++row) {
      for (size_t i = 0; i < out_.size(); ++i) {
        dense[i] = canvases_[i].start + (row * canvases_[i].row_bytes);
        sizes[i] = piece.lists[i].values.size();
      }
      RowTask::Row given = all_.empty() ? row_at(row, piece.read, own.first, on_caller)
                                        : row_at(row, all_, 0, on_caller);
      if (attempt(row, given, [&] { worker->make(given, {dense, piece.lists}); })) continue;
      for (size_t i = 0; i < out_.size(); ++i) {
        std::memset(dense[i], 0, canvases_[i].row_bytes);
        piece.lists[i].values.truncate(sizes[i]);
      }
      worker->blank(given, piece.lists);
    }
    if (all_.empty())
      std::ranges::generate(std::span(piece.read).first(options_.inputs), [] { return Column(); });
    piece.is_made = true;
  }

  // Runs `work` unless the row is invalid, and gives whether it is valid afterwards.
  template <typename Work>
  bool attempt(size_t row, const RowTask::Row& given, const Work& work) {
    try {
      if (valid_[row] != 0) work();
    } catch (Error& error) {
      valid_[row] = 0;
      if (options_.zeros && dynamic_cast<SchemaMismatch*>(&error) == nullptr) return false;
      error.at(message(base_.locate(rows_[row]), ": ", quote(base_.schema()[given.at].name)));
      throw;
    }
    return valid_[row] != 0;
  }

  void hand_over(size_t number) {
    const Piece piece = std::move(pieces_[number]);
    const uint64_t count = rows_of(number).count;
    for (size_t i = 0; i < out_.size(); ++i) {
      const ColumnType& type = source_.schema()[i];
      if (type.depth == 1 && !out_[i].wants_values) {
        const auto ends = piece.lists[i].offsets[0].as<uint64_t>();
        for (size_t row = 0; row < count; ++row) out_[i].end_list(0, ends[row + 1] - ends[row]);
      } else if (type.depth > 0) {
        if (number == 0) out_[i].values.reserve(bytes_of_lists(i) + piece.lists[i].values.size());
        out_[i].append_rows(type, piece.lists[i], 0, count);
      }
    }
    for (size_t i = options_.inputs; i < piece.read.size(); ++i) {
      passed_[i - options_.inputs].append_rows(base_.schema()[i], piece.read[i], 0, count);
    }
  }

  size_t bytes_of_lists(size_t output) const {
    size_t bytes = 0;
    for (const Piece& piece : pieces_)
      bytes += piece.lists.empty() ? 0 : piece.lists[output].values.size();
    return bytes;
  }

  const Source& source_;
  const Source& base_;
  const RowTask& task_;
  const RowMapOptions& options_;
  Columns passed_;
  Columns out_;
  Column* flags_;
  Request request_;
  std::vector<uint64_t> rows_;
  std::vector<Column> all_;
  std::vector<Canvas> canvases_;
  size_t each_ = 1;  // The rows of a piece.
  // Each piece writes only its own of these two.
  std::vector<Piece> pieces_;
  std::vector<uint8_t> valid_;
};

class RowMap final : public Adapter {
 public:
  RowMap(const SourcePtr& source, Schema schema, std::shared_ptr<const RowTask> task,
         RowMapOptions options)
      : Adapter(source, std::move(schema),
                source->traits() | Traits{.calls_back = options.calls_back,
                                          .draws = options.draws,
                                          .in_pieces = true}),
        task_(std::move(task)),
        options_(options) {}

  void fill(Request request, Inputs& inputs, Columns out) const override {
    RowMapping(*this, base(), *task_, options_, request, out).run(inputs);
  }

 private:
  std::shared_ptr<const RowTask> task_;
  RowMapOptions options_;
};

}  // namespace

Bytes RowTask::Row::string(size_t input) const {
  const auto ends = columns[input].offsets[0].as<uint64_t>();
  return columns[input].values.bytes().subspan(ends[index], ends[index + 1] - ends[index]);
}

SourcePtr row_map(const SourcePtr& base, Schema schema, std::shared_ptr<const RowTask> task,
                  RowMapOptions options) {
  return std::make_shared<RowMap>(base, std::move(schema), std::move(task), options);
}

}  // namespace batchmill
