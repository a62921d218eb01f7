#pragma once

#include "engine/tasks.h"
#include "fuzz/target.h"
#include "records/record_source.h"
#include "records/tfrecord/framing.h"
#include "temporary_file.h"

namespace batchmill::fuzz {

// A source of the raw records that `index` finds in `file`.
inline SourcePtr raw_source(const TemporaryFile& file, const IndexPtr& index, bool verify) {
  const auto framing = std::make_shared<tfrecord::TFRecordFraming>(std::nullopt, verify);
  const auto records = std::make_shared<RecordFile>(file.open(), index, framing->margins());
  return std::make_shared<RecordSource>(std::vector{records}, framing,
                                        std::make_shared<RawParser>());
}

// Reads the records last to first. `stream` is the file, decompressed.
inline void require_reads_back(Bytes file, const IndexPtr& index, Bytes stream) {
  std::vector<Range> rows;
  Buffer expected;
  for (uint64_t record = index->size(); record-- > 0;) {
    const Span span = index->span(record);
    require(inside(span.offset, span.size, stream.size()), "a record lies in the stream");
    expected.append(stream.subspan(span.offset, span.size));
    rows.push_back({record, 1});
  }
  const TemporaryFile stored(file);
  const SourcePtr source = raw_source(stored, index, false);
  Batch batch = read_batch(*source, rows);
  require(same(batch.columns()[0].values.bytes(), expected.bytes()), "records read back");
}

}  // namespace batchmill::fuzz
