// JSON Lines through any layer: the scan, and the parser over every line that it has found.
//
// Input: the file.

#include "fuzz/read_back.h"
#include "json/framing.h"
#include "json/parser.h"

namespace batchmill::fuzz {

void try_input(Input input) {
  const Buffer file = with_slack(input.rest());
  const FramingPtr framing = json::lines_framing();
  IndexPtr index;
  if (!accepts([&] { index = framing->scan(file.bytes(), true, Stop()); })) return;
  const TemporaryFile stored(file.bytes());
  const auto records = std::make_shared<RecordFile>(stored.open(), index, framing->margins());
  const Range all{0, index->size()};
  const auto reads = [&](const json::Wanted& column) {
    return accepts(
        [&] { read_batch(RecordSource({records}, framing, json::parser({column})), {&all, 1}); });
  };
  require(reads({{"a"}, {{"a", Scalar::kUInt8, {}, 1, true, ""}, {}, {""}, "", {}}, true, false}),
          "every line that was found can be read");
  reads({{"b", std::nullopt, "c"},
         {{"b/c", Scalar::kInt16, {}, 1, false, ""}, {}, {"", ""}, "xx", {}},
         false,
         false});
}

}  // namespace batchmill::fuzz
