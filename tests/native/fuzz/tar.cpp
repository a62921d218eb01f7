// Tar archives, plain and gzipped: the framing, the parser and .npy members.
//
// Input: which headers' checksums to repair (4 bytes), the file.

#include <numeric>

#include "fuzz/read_back.h"
#include "records/tar/framing.h"
#include "records/tar/member.h"
#include "records/tar/parser.h"

namespace batchmill::fuzz {
namespace {

using tar::FieldSpec;
using tar::kBlock;

// A bit for each block, in turn.
void repair(Buffer& file, uint32_t which) {
  for (size_t at = 0; at + kBlock <= file.size(); at += kBlock, which = std::rotr(which, 1)) {
    if ((which & 1) == 0) continue;
    uint8_t* const block = file.data() + at;
    std::fill_n(block + 148, 8, ' ');
    const unsigned sum = std::accumulate(block, block + kBlock, 0U);
    std::snprintf(reinterpret_cast<char*>(block + 148), 7, "%06o", sum);
  }
}

void read_rows(Bytes file, const IndexPtr& index) {
  const TemporaryFile stored(file);
  const FramingPtr framing = tar::framing();
  const auto records = std::make_shared<RecordFile>(stored.open(), index, framing->margins());
  const auto read = [&](const FieldSpec& field, Range rows) {
    return accepts(
        [&] { read_batch(RecordSource({records}, framing, tar::parser({field})), {&rows, 1}); });
  };
  require(read({{"txt", Scalar::kUInt8, {}, 1, true, ""}, FieldSpec::Kind::kBytes, false, ""},
               {0, index->size()}),
          "every row that was found can be read");
  for (uint64_t row = 0; row < std::min<uint64_t>(index->size(), 4); ++row) {
    read({{"cls", Scalar::kInt16, {}, 0, false, ""}, FieldSpec::Kind::kInteger}, {row, 1});
    read({{"npy", Scalar::kFloat32, {3}, 1, false, ""}, FieldSpec::Kind::kNpy, true}, {row, 1});
  }
}

}  // namespace

void try_input(Input input) {
  const auto repairs = static_cast<uint32_t>(input.number(4));
  Buffer file = with_slack(input.rest());
  repair(file, repairs);

  IndexPtr strict;
  IndexPtr skipping;
  accepts([&] { strict = tar::framing()->scan(file.bytes(), false, Stop()); });
  if (!accepts([&] { skipping = tar::framing()->scan(file.bytes(), true, Stop()); })) return;
  require((strict != nullptr) == skipping->damage().empty(),
          "damage is reported, and nothing else");
  require(!strict || strict->size() == skipping->size(), "skipping loses nothing of a sound file");
  if (skipping->size() > 0) read_rows(file.bytes(), skipping);
}

}  // namespace batchmill::fuzz
