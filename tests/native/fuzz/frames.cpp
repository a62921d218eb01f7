// TFRecord frames, of data files and of `cache(path)` files, against a plain walk over them.
//
// Input: whether to read back (1 byte), which checksums to repair (4), the file.

#include "fuzz/read_back.h"
#include "records/tfrecord/frame.h"

namespace batchmill::fuzz {
namespace {

using namespace tfrecord;

uint32_t checksum(Bytes bytes) { return mask(crc32c_portable(bytes, 0)); }

// Two bits for each frame, in turn: repair its header, and its footer.
void repair(Buffer& file, uint32_t which) {
  for (uint64_t at = 0; inside(at, kHeader, file.size()); which = std::rotr(which, 2)) {
    const auto length = load<uint64_t>(file.data() + at);
    if ((which & 1) != 0) write_header(file.data() + at, length);
    at += kHeader;
    if (!inside(at + kFooter, length, file.size())) return;
    if ((which & 2) != 0) store(file.data() + at + length, checksum({file.data() + at, length}));
    at += length + kFooter;
  }
}

std::optional<Span> frame_at(Bytes file, uint64_t at, bool verify) {
  if (!inside(at, kHeader + kFooter, file.size())) return std::nullopt;
  const Span span{at + kHeader, load<uint64_t>(&file[at])};
  if (load<uint32_t>(&file[at + 8]) != checksum(file.subspan(at, 8)) ||
      !inside(span.offset + kFooter, span.size, file.size())) {
    return std::nullopt;
  }
  const auto footer = load<uint32_t>(&file[span.offset + span.size]);
  if (verify && footer != checksum(file.subspan(span.offset, span.size))) return std::nullopt;
  return span;
}

// Gives whether the walk reached the end of the file.
bool require_starts_as_walk(Bytes file, const RecordIndex* index, bool verify) {
  uint64_t at = 0;
  for (uint64_t record = 0; const auto span = frame_at(file, at, verify); ++record) {
    at = span->offset + span->size + kFooter;
    if (index == nullptr) continue;
    require(record < index->size() && index->span(record).offset == span->offset,
            "every record before the damage is found");
  }
  return at == file.size();
}

void require_only_frames(Bytes file, const RecordIndex& index, bool verify) {
  uint64_t end = 0;
  for (uint64_t record = 0; record < index.size(); ++record) {
    const Span span = index.span(record);
    require(span.offset >= end + kHeader, "records do not overlap");
    const auto frame = frame_at(file, span.offset - kHeader, verify);
    require(frame && frame->size == span.size, "each record has a sound frame");
    end = span.offset + span.size + kFooter;
  }
}

void try_copying(Bytes file) {
  for (uint64_t at = 0;;) {
    Buffer copy;
    const auto span = frame_at(file, at, true);
    require(accepts([&] { copy = copy_payload(file, at); }) == span.has_value(),
            "exactly the sound frames are copied");
    if (!span) return;
    require(same(copy.bytes(), file.subspan(span->offset, span->size)), "a copy is the payload");
    at = span->offset + span->size + kFooter;
  }
}

}  // namespace

void try_input(Input input) {
  const bool read_back = input.number() % 4 == 1;
  const auto repairs = static_cast<uint32_t>(input.number(4));
  Buffer buffer = with_slack(input.rest());
  repair(buffer, repairs);
  const Bytes file = buffer.bytes();

  try_copying(file);
  for (const bool skip : {false, true}) {
    IndexPtr index;
    accepts([&] { index = TFRecordFraming(std::nullopt, true).scan(file, skip, Stop()); });
    if (index && index->compression() != Compression::kNone) continue;
    const bool sound = require_starts_as_walk(file, index.get(), skip);
    require(sound == (index && index->damage().empty()), "damage is reported, and nothing else");
    if (!index) continue;
    require_only_frames(file, *index, skip);
    if (read_back) require_reads_back(file, index, file);
  }
}

}  // namespace batchmill::fuzz
