// Cached indexes that are wrong although their checksum is right.
//
// Input: options (1 byte), a change of size (1), bytes to XOR over the start of the file's true
// index (1 for their number, then those), the file.

#include "codec/crc32c.h"
#include "fuzz/read_back.h"

namespace batchmill::fuzz {
namespace {

constexpr size_t kChecksumAt = 8;
constexpr size_t kNotesSizeAt = 32;
constexpr size_t kLargeEnoughToMap = 256 << 10;

Buffer forge(Bytes sound, Bytes flips, int change, bool large) {
  Buffer image = with_slack(sound);
  if (large) {
    std::memset(image.extend(kLargeEnoughToMap), 'n', kLargeEnoughToMap);
    store(image.data() + kNotesSizeAt, load<uint64_t>(&sound[kNotesSizeAt]) + kLargeEnoughToMap);
  }
  if (change > 0) std::memset(image.extend(change), '\n', change);
  if (change < 0) image.truncate(image.size() - std::min<size_t>(-change, image.size()));
  for (size_t i = 0; i < std::min(flips.size(), image.size()); ++i) image.data()[i] ^= flips[i];
  if (image.size() >= kChecksumAt + 4) {
    store(image.data() + kChecksumAt, crc32c(image.bytes().subspan(kChecksumAt + 4)));
  }
  return with_slack(image.bytes());
}

IndexPtr load_through_file(Buffer image) {
  image.append(as_bytes("key"));
  return RecordIndex::load(TemporaryFile(image.bytes()).open(), "key");
}

void try_reading(const Source& source) {
  const Layout layout = source.layout();
  require(layout.rows() == source.size(), "the layout has every row");
  require(std::ranges::adjacent_find(layout.bounds, std::greater_equal()) == layout.bounds.end(),
          "no block is empty");
  for (uint64_t row = 0; row < std::min<uint64_t>(source.size(), 12); ++row) {
    const Range rows{row, 1};
    Needs needs(Needs::Detail::kExtents);
    source.needs({&rows, 1}, needs);
    for (const auto& [file, offset, size] : needs.extents()) file->read_ahead(offset, size);
    accepts([&] { read_batch(source, {&rows, 1}); });
  }
}

}  // namespace

void try_input(Input input) {
  const uint64_t options = input.number();
  const auto change = static_cast<int8_t>(input.number());
  const Bytes flips = input.take(input.number());
  const Buffer file = with_slack(input.rest());

  IndexPtr sound;
  const tfrecord::TFRecordFraming framing(std::nullopt, true);
  if (!accepts([&] { sound = framing.scan(file.bytes(), true, Stop()); })) return;
  require(RecordIndex::from_image(with_slack(sound->image())) != nullptr, "a true index loads");

  Buffer image = forge(sound->image(), flips, change, options % 8 == 7);
  const IndexPtr forged = (options & 1) != 0 ? load_through_file(std::move(image))
                                             : RecordIndex::from_image(std::move(image));
  if (!forged) return;
  const TemporaryFile stored(file.bytes());
  accepts([&] { try_reading(*raw_source(stored, forged, (options & 8) != 0)); });
}

}  // namespace batchmill::fuzz
