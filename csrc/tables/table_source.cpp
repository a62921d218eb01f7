#include "tables/table_source.h"

#include <algorithm>

#include "tables/blocks.h"
#include "tables/gather.h"
#include "tables/row_tiles.h"

namespace batchmill::tables {
namespace {

Schema schema_of_columns(const std::vector<TableColumn>& columns) {
  Schema schema;
  for (const TableColumn& column : columns) schema.push_back(column.output.type);
  return schema;
}

Source::Traits traits_of(const std::vector<TableColumn>& columns) {
  Source::Traits traits;
  for (const TableColumn& column : columns) {
    for (const PiecesPtr& pieces : column.pieces) {
      traits =
          traits | Source::Traits{.compressed = pieces->in_blocks(), .remote = pieces->remote()};
    }
  }
  return traits;
}

// A *segment* is rows that lie in one piece of every column.
class TableSource final : public Source {
 public:
  TableSource(std::vector<TableFile> files, std::vector<TableColumn> columns, uint64_t rows)
      : Source(schema_of_columns(columns), rows, traits_of(columns)),
        files_(std::move(files)),
        columns_(std::move(columns)) {
    for (size_t file = 0; file < files_.size(); ++file) {
      std::vector<uint64_t> cuts{files_[file].rows};
      for (uint64_t row = UINT32_MAX; row < files_[file].rows; row += UINT32_MAX)
        cuts.push_back(row);
      for (const Pieces* const pieces : leaves_of(file)) {
        if (pieces->bounds().back() != files_[file].rows) {
          throw CorruptData(files_[file].path + ": its columns differ in their rows");
        }
        cuts.insert(cuts.end(), pieces->bounds().begin(), pieces->bounds().end());
      }
      std::ranges::sort(cuts);
      for (const uint64_t cut : cuts) {
        if (starts_.back() + cut > segments_.back()) segments_.push_back(starts_.back() + cut);
      }
      starts_.push_back(starts_.back() + files_[file].rows);
    }
  }

  Layout layout() const override {
    Layout layout{.is_lean = true};
    for (size_t file = 0; file < files_.size(); ++file) {
      layout.append(blocks_of(leaves_of(file), files_[file].rows));
    }
    return layout;
  }

  void needs(Rows rows, Needs& needs) const override {
    if (!traits().compressed || needs.first_round() != nullptr) return;
    size_t last = SIZE_MAX;
    for_each_part(segments_, rows, [&](size_t segment, Range /*range*/) {
      if (std::exchange(last, segment) == segment) return;
      const auto [file, row] = place_of(segments_[segment]);
      for (const TableColumn& column : columns_) {
        if (column.pieces.empty()) continue;
        const Pieces& pieces = *column.pieces[file];
        pieces.needs(part_of(pieces.bounds(), row), needs);
      }
    });
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    Work work;
    if (!traits().compressed || inputs.prepared) return fill_all(request.rows, inputs, work, out);
    fill_ascending(schema(), request.rows, out, [&](Rows ascending, Columns columns) {
      std::vector<Range> own;
      const auto flush = [&] {
        fill_all(own, inputs, work, columns);
        own.clear();
        if (inputs.crowded()) inputs.release();
      };
      size_t last = SIZE_MAX;
      for_each_part(segments_, ascending, [&](size_t segment, Range range) {
        if (std::exchange(last, segment) != segment) flush();
        own.push_back({segments_[segment] + range.first, range.count});
      });
      flush();
    });
  }

  std::string locate(uint64_t row) const override {
    const auto [file, own] = place_of(row);
    return message(files_[file].path, ", row ", own);
  }

  // For rows of one file.
  std::vector<Block> shared_by(Range rows) const {
    std::vector<Block> blocks;
    const auto [file, first] = place_of(rows.first);
    for (const Pieces* const pieces : leaves_of(file)) {
      for (size_t piece = part_of(pieces->bounds(), first);
           pieces->bounds()[piece] < first + rows.count; ++piece) {
        if (const auto block = pieces->shared(piece)) blocks.push_back(*block);
      }
    }
    return blocks;
  }

 private:
  struct Place {
    size_t file;
    uint64_t row;
  };

  struct Work {
    std::vector<Place> segments;  // Where each of those that are read starts.
    std::vector<Run> runs;
    std::vector<Opened> opened;
    Gatherer gatherer;
  };

  Place place_of(uint64_t row) const {
    const size_t file = part_of(starts_, row);
    return {file, row - starts_[file]};
  }

  std::vector<const Pieces*> leaves_of(size_t file) const {
    std::vector<const Pieces*> leaves;
    for (const TableColumn& column : columns_) {
      const Pieces* const own = column.pieces.empty() ? nullptr : column.pieces.at(file).get();
      if (own != nullptr && std::ranges::count(leaves, own) == 0) leaves.push_back(own);
    }
    return leaves;
  }

  void plan(Rows rows, Work& work) const {
    KeyMap<uint32_t> numbers;  // Counted from 1.
    work.segments.clear();
    work.runs.clear();
    work.runs.reserve(rows.size());
    for_each_part(segments_, rows, [&](size_t segment, Range range) {
      uint32_t& number = numbers[segment + 1];
      if (number == 0) {
        work.segments.push_back(place_of(segments_[segment]));
        number = work.segments.size();
      }
      work.runs.push_back({range.first, static_cast<uint32_t>(range.count), number - 1});
    });
    work.opened.resize(work.segments.size());
  }

  void fill_all(Rows rows, Inputs& inputs, Work& work, Columns out) const {
    plan(rows, work);
    for (size_t number = 0; number < columns_.size(); ++number) {
      open(columns_[number], inputs, work);
      try {
        gather(columns_[number], work, out[number]);
      } catch (const Error&) {
        blame(columns_[number], rows, inputs);
        throw;
      }
    }
  }

  static void open(const TableColumn& column, Inputs& inputs, Work& work) {
    for (size_t i = 0; i < work.segments.size() && !column.pieces.empty(); ++i) {
      const Pieces& pieces = *column.pieces[work.segments[i].file];
      const size_t piece = part_of(pieces.bounds(), work.segments[i].row);
      pieces.open(piece, inputs, work.opened[i]);
      // Its slots are counted from the segment's start.
      const uint64_t skipped = work.segments[i].row - pieces.bounds()[piece];
      for (size_t node = 0; node <= column.leaf.steps.size(); ++node) {
        work.opened[i].nodes[node].offset += skipped;
        work.opened[i].nodes[node].length -= skipped;
        if (node == column.leaf.steps.size() ||
            column.leaf.steps[node].kind != Leaf::Step::Kind::kStruct)
          break;
      }
    }
  }

  static void gather(const TableColumn& column, Work& work, Column& out) {
    if (!column.pieces.empty()) {
      return work.gatherer.gather(column.leaf, column.conversion, column.output, work.opened,
                                  work.runs, out);
    }
    std::vector<Run> missing = work.runs;
    for (Run& run : missing) run.piece = Run::kMissing;
    work.gatherer.gather(column.leaf, column.conversion, column.output, {}, missing, out);
  }

  // Reads the rows one by one, to throw the error of the first that has one with its place.
  void blame(const TableColumn& column, Rows rows, Inputs& inputs) const {
    Work work;
    for (const Range range : rows) {
      for (Range one{range.first, 1}; one.first < range.end(); ++one.first) {
        plan({&one, 1}, work);
        open(column, inputs, work);
        try {
          Column out;
          gather(column, work, out);
        } catch (Error& error) {
          const auto [file, row] = place_of(one.first);
          const bool is_damage = dynamic_cast<CorruptData*>(&error) != nullptr;
          error.at(message(locate(one.first), ", column ", quote(column.output.type.name),
                           is_damage ? ", in " + column.pieces[file]->place(
                                                     part_of(column.pieces[file]->bounds(), row))
                                     : ""));
          throw;
        }
      }
    }
  }

  std::vector<TableFile> files_;
  std::vector<TableColumn> columns_;
  std::vector<uint64_t> starts_{0};  // Of the files.
  std::vector<uint64_t> segments_{0};
};

}  // namespace

SourcePtr table_source(std::vector<TableFile> files, std::vector<TableColumn> columns) {
  uint64_t rows = 0;
  for (const TableFile& file : files) rows += file.rows;
  constexpr size_t kFewestTiled = 4;
  Tiling tiling;
  std::array<std::vector<TableColumn>, 2> others_and_narrow;
  for (const TableColumn& column : columns) {
    const ColumnType& type = column.output.type;
    tiling.is_narrow.push_back(type.depth == 0 && type.shape.empty() && type.item_bytes() <= 8 &&
                               !column.may_fail && !column.pieces.empty() &&
                               std::ranges::all_of(column.pieces, &Pieces::in_blocks));
    others_and_narrow.at(tiling.is_narrow.back() ? 1 : 0).push_back(column);
  }
  tiling.whole = std::make_shared<TableSource>(files, std::move(columns), rows);
  if (others_and_narrow[1].size() < kFewestTiled) return tiling.whole;
  const auto narrow = std::make_shared<TableSource>(files, std::move(others_and_narrow[1]), rows);
  tiling.narrow = narrow;
  tiling.others =
      std::make_shared<TableSource>(std::move(files), std::move(others_and_narrow[0]), rows);
  tiling.shared = [narrow](Range some) { return narrow->shared_by(some); };
  return in_row_tiles(std::move(tiling));
}

}  // namespace batchmill::tables
