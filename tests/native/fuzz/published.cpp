// Published indexes of records that are wrong although their tables' checksums are right.
//
// Input: options (1 byte), bytes to XOR over the true list of blocks (1 for their number, then
// those), the same for the end of the first block's table, the file.

#include "records/published.h"

#include "codec/crc32c.h"
#include "fuzz/read_back.h"

namespace batchmill::fuzz {
namespace {

constexpr size_t kTableSizeAt = 48;
constexpr size_t kChecksum = 4;

void forge(published::Encoded& encoded, Bytes block_flips, Bytes table_flips) {
  const auto size = load<uint64_t>(encoded.blocks.data() + kTableSizeAt) - kChecksum;
  for (size_t i = 0; i < std::min<size_t>(table_flips.size(), size); ++i) {
    encoded.tables.data()[size - 1 - i] ^= table_flips[i];
  }
  store(encoded.tables.data() + size, crc32c(encoded.tables.bytes().first(size)));
  for (size_t i = 0; i < std::min(block_flips.size(), encoded.blocks.size()); ++i) {
    encoded.blocks.data()[i] ^= block_flips[i];
  }
}

}  // namespace

void try_input(Input input) {
  const uint64_t options = input.number();
  const Bytes block_flips = input.take(input.number());
  const Bytes table_flips = input.take(input.number());
  const Buffer file = with_slack(input.rest());

  IndexPtr sound;
  const tfrecord::TFRecordFraming framing(std::nullopt, true);
  if (!accepts([&] { sound = framing.scan(file.bytes(), true, Stop()); })) return;
  if (sound->size() == 0) return;
  const TemporaryFile stored(file.bytes());
  auto encoded = published::encode(RecordFile(stored.open(), sound, framing.margins()), 0);
  forge(encoded, block_flips, table_flips);
  const TemporaryFile tables(encoded.tables.bytes());

  const Range all{0, sound->size()};
  Batch found;
  const bool read = accepts([&] {
    IndexPtr index =
        published::open(all.count, sound->compression(), encoded.blocks.bytes(), tables.open(), {});
    if ((options & 1) != 0) index = published::complete(*index, {});
    found = read_batch(*raw_source(stored, index, (options & 2) != 0), {&all, 1});
  });
  if (!block_flips.empty() || !table_flips.empty()) return;
  require(read, "a true index reads");
  Batch expected = read_batch(*raw_source(stored, sound, true), {&all, 1});
  require(same(found.columns()[0].values.bytes(), expected.columns()[0].values.bytes()),
          "it gives the records of a scan");
}

}  // namespace batchmill::fuzz
