#include "records/tfrecord/framing.h"

#include <array>

#include "base/error.h"
#include "records/tfrecord/frame.h"

namespace batchmill::tfrecord {
namespace {

std::string_view name_of(Compression compression) {
  return std::array{"not compressed", "GZIP", "ZLIB", "zstd"}[static_cast<size_t>(compression)];
}

// A plain file whose first header is damaged may start like a compressed one.
bool inflates(const Scroll& file, Compression compression) {
  try {
    uint8_t first = 0;
    open_stream(file, compression)->read({&first, 1}, false);
    return true;
  } catch (const CorruptData&) {
    return false;
  }
}

std::string explain_foreign(const Scroll& file) {
  return message("record 0 at offset 0: ",
                 file.size() < kHeader ? "the file is cut inside the record's header" : kBadHeader,
                 ". The file is damaged, or it is not TFRecord (plain, GZIP, ZLIB or zstd)");
}

}  // namespace

IndexPtr TFRecordFraming::scan(Scroll file, bool skip, const Stop& stop) const {
  if (file.size() == 0) return IndexBuilder().finish();
  // The header is tried first, because some lengths look like the start of a compressed stream.
  const Bytes head = file.at(0, kHeader);
  const bool plain = head.size() == kHeader && header_is_valid(head.data());
  const Compression found = plain ? Compression::kNone : sniff_compression(head);
  if (compression_ && found != *compression_ &&
      (plain || (found != Compression::kNone && inflates(file, found)))) {
    throw Unsupported(message("the file is ", name_of(found), ", but was opened as ",
                              name_of(*compression_), ". Leave `compression` at \"auto\""));
  }
  if (plain) return scan_plain(file, skip, stop);

  IndexPtr index;
  if (found != Compression::kNone && found == compression_.value_or(found)) {
    index = scan_compressed(file, found, skip, stop);
    if (index->size() > 0 || index->damage().empty()) return index;
  }
  if (!skip) throw CorruptData(explain_foreign(file));
  // Perhaps a plain file whose first header is damaged.
  if (IndexPtr salvaged = scan_plain(file, true, stop); salvaged->size() > 0) return salvaged;
  if (index) return index;
  IndexBuilder nothing;
  nothing.note_damage(explain_foreign(file));
  return std::move(nothing).finish();
}

Framing::Margins TFRecordFraming::margins() const { return {kHeader, kFooter}; }

void TFRecordFraming::check(Bytes record) const {
  if (load<uint64_t>(record.data() - kHeader) != record.size()) {
    throw CorruptData(kNotAsIndexed);
  }
  if (verify_ && !payload_is_valid(record)) {
    throw CorruptData(message(kBadPayload, ". on_error=\"skip\" leaves out such records"));
  }
}

}  // namespace batchmill::tfrecord
