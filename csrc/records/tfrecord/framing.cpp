#include "records/tfrecord/framing.h"

#include <array>

#include "base/error.h"
#include "records/tfrecord/frame.h"

namespace batchmill::tfrecord {
namespace {

std::string_view name_of(Compression compression) {
  return std::array{"not compressed", "GZIP", "ZLIB"}[static_cast<size_t>(compression)];
}

// What the file is, if it has the signature of something else.
std::optional<std::string_view> other_format(Bytes file) {
  constexpr auto kSigns = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"version https://git-lfs", "it is a Git LFS pointer; fetch the data with `git lfs pull`"},
      {"\x89HDF", "it is HDF5; use bm.HDF5 or bm.open"},
      {"\x93NUMPY", "it is a .npy file; use bm.Arrays or bm.open"},
      {"PK\x03\x04", "it is a zip archive; unpack it, or for .npz and .pt use bm.Arrays"},
      {"\x28\xb5\x2f\xfd", "it is compressed with zstd; decompress it first"},
      {"BZh", "it is compressed with bzip2; decompress it first"},
      {"\xfd\x37zXZ", "it is compressed with xz; decompress it first"},
      {"\x04\x22\x4d\x18", "it is compressed with lz4; decompress it first"},
  });
  for (const auto& [start, cause] : kSigns) {
    if (as_text(file).starts_with(start)) return cause;
  }
  return std::nullopt;
}

std::string explain_foreign(Bytes file) {
  if (const auto cause = other_format(file)) return message("not a TFRecord file: ", *cause);
  return message("record 0 at offset 0: ",
                 file.size() < kHeader ? "the file is cut inside the record's header" : kBadHeader,
                 ". The file is damaged, or it is not TFRecord (plain, GZIP or ZLIB)");
}

}  // namespace

IndexPtr TFRecordFraming::scan(Bytes file, bool skip, const Stop& stop) const {
  if (file.empty()) return IndexBuilder().finish();
  // The header is tried first, because some lengths look like the start of a compressed stream.
  const bool plain = file.size() >= kHeader && header_is_valid(file.data());
  const Compression found = plain ? Compression::kNone : sniff_compression(file);
  if (compression_ && (plain || found != Compression::kNone) && found != *compression_) {
    throw CorruptData(message("record 0 at offset 0: the file is ", name_of(found),
                              ", but was opened as ", name_of(*compression_),
                              ". Leave `compression` at \"auto\""));
  }
  if (plain) return scan_plain(file, skip, stop);

  IndexPtr index;
  if (found != Compression::kNone) {
    index = scan_compressed(file, found, skip, stop);
    if (index->size() > 0 || index->damage().empty()) return index;
  }
  if (!skip) throw CorruptData(explain_foreign(file));
  // Perhaps a plain file whose first header is damaged. An archive that holds one is not that.
  if (!other_format(file)) {
    if (IndexPtr salvaged = scan_plain(file, true, stop); salvaged->size() > 0) return salvaged;
  }
  if (index) return index;
  IndexBuilder nothing;
  nothing.note_damage(explain_foreign(file));
  return std::move(nothing).finish();
}

Framing::Margins TFRecordFraming::margins() const { return {kHeader, kFooter}; }

void TFRecordFraming::check(Bytes record) const {
  if (load<uint64_t>(record.data() - kHeader) != record.size()) {
    throw CorruptData("the record's length is no longer what it was when the file was indexed");
  }
  if (verify_ && !payload_is_valid(record)) {
    throw CorruptData(message(kBadPayload, ". on_error=\"skip\" leaves out such records"));
  }
}

}  // namespace batchmill::tfrecord
