#include "records/record_source.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "base/error.h"

namespace batchmill {
namespace {

// Records are checked and parsed in tiles that stay in the cache between the two.
constexpr size_t kTileRecords = 64;
constexpr size_t kTileBytes = 64 << 10;

// While one record is checked, the start of the one this far ahead is fetched.
constexpr size_t kFetchAhead = 8;
constexpr size_t kFetchBytes = 1024;

uint64_t total_records(const std::vector<RecordFilePtr>& files) {
  return std::accumulate(files.begin(), files.end(), uint64_t{0},
                         [](uint64_t sum, const auto& file) { return sum + file->index().size(); });
}

Source::Traits traits_of(const std::vector<RecordFilePtr>& files) {
  Source::Traits traits;
  for (const auto& file : files) {
    traits =
        traits | Source::Traits{.compressed = file->compressed(), .remote = file->file().remote()};
  }
  return traits;
}

}  // namespace

RecordSource::RecordSource(std::vector<RecordFilePtr> files, FramingPtr framing, ParserPtr parser,
                           std::string reading)
    : Source(parser->schema(), total_records(files), traits_of(files)),
      files_(std::move(files)),
      framing_(std::move(framing)),
      parser_(std::move(parser)),
      reading_(std::move(reading)) {
  for (const auto& file : files_) bounds_.push_back(bounds_.back() + file->index().size());
}

Layout RecordSource::layout() const {
  Layout layout;
  for (const auto& file : files_) layout.append(file->layout());
  return layout;
}

void RecordSource::needs(Rows rows, Needs& needs) const {
  for_each_part(bounds_, rows,
                [&](size_t file, Range range) { files_[file]->needs(range, needs); });
}

std::string RecordSource::locate(uint64_t row) const {
  const size_t file = part_of(bounds_, row);
  return files_[file]->locate(row - bounds_[file]);
}

SourcePtr RecordSource::joined(std::span<const SourcePtr> parts) const {
  std::vector<RecordFilePtr> files;
  for (const RecordSource* part : all_as<RecordSource>(parts)) {
    const bool is_alike =
        part->reading_ == reading_ &&
        std::ranges::equal(part->schema(), schema(), {}, &ColumnType::name, &ColumnType::name);
    if (reading_.empty() || !is_alike) return nullptr;
    files.insert(files.end(), part->files_.begin(), part->files_.end());
  }
  if (files.empty()) return nullptr;
  return std::make_shared<RecordSource>(std::move(files), framing_, parser_);
}

void RecordSource::fill(Request request, Inputs& inputs, Columns out) const {
  const Rows rows = request.rows;
  if (must_load(inputs)) {
    fill_ascending(schema(), rows, out, [&](Rows r, Columns c) { fill_in_order(r, inputs, c); });
  } else {
    fill_in_order(rows, inputs, out);
  }
}

void RecordSource::fill_in_order(Rows rows, Inputs& inputs, Columns out) const {
  // Each stage is a short loop of its own, so that its cache misses overlap. Fields are set one by
  // one, because copying a struct that was just built stalls the processor.
  const size_t count = count_rows(rows);
  Buffer memory(count * (sizeof(Wanted) + sizeof(Bytes)));
  std::span wanted(reinterpret_cast<Wanted*>(memory.data()), count);
  auto* const found = reinterpret_cast<Bytes*>(memory.data() + (count * sizeof(Wanted)));
  Wanted* next = wanted.data();
  for_each_part(bounds_, rows, [&](size_t file, Range range) {
    for (uint64_t record = range.first; record < range.end(); ++record, ++next) {
      next->file = files_[file].get();
      next->record = record;
    }
  });
  for (Wanted& one : wanted) one.loaded_span = one.file->loaded_span(one.record, inputs);
  for (Wanted& one : wanted) {
    one.span = one.loaded_span != nullptr ? load<Span>(one.loaded_span)
                                          : one.file->index().span(one.record);
  }

  while (!wanted.empty()) {
    size_t held = 0;
    for (const Wanted& one : wanted) {
      const Bytes record = one.loaded_span != nullptr
                               ? one.file->bytes_in_file(one.record, one.span, inputs)
                               : one.file->bytes(one.record, one.span, inputs);
      std::construct_at(found + held++, record.data(), record.size());
      if (inputs.crowded()) break;
    }
    const std::span<const Bytes> records(found, held);
    parse(wanted, records, out);
    // A cached index that was cut reads as zeros, so only an empty span can be a wrong one.
    for (const Wanted& one : wanted.first(records.size())) {
      if (one.span.size == 0) one.file->index().check();
    }
    wanted = wanted.subspan(records.size());
    if (inputs.crowded()) inputs.release();
  }
}

void RecordSource::parse(std::span<const Wanted> wanted, std::span<const Bytes> records,
                         Columns out) const {
  const uint64_t margin = framing_->margins().before;
  for (size_t first = 0, end = 0, touched = 0; first < records.size(); first = end) {
    // A prefetch waits for its page to be looked up. One for each coming record, all at once, has
    // those walks run side by side.
    for (; touched < std::min(first + (2 * kTileRecords), records.size()); ++touched) {
      __builtin_prefetch(records[touched].data() - margin);
    }
    size_t at = 0;
    try {
      for (size_t bytes = 0; end < records.size() && at < kTileRecords && bytes < kTileBytes;
           ++end, ++at) {
        const Bytes ahead = records[std::min(end + kFetchAhead, records.size() - 1)];
        prefetch(ahead.data() - margin, std::min(ahead.size() + margin, kFetchBytes));
        framing_->check(records[end]);
        bytes += records[end].size();
      }
      parser_->parse(records.subspan(first, end - first), out, at);
    } catch (Error& error) {
      const Wanted& culprit = wanted[std::min(first + at, records.size() - 1)];
      error.at(culprit.file->locate(culprit.record));
      throw;
    }
  }
}

}  // namespace batchmill
