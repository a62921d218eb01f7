// Parquet's footer, page tables and pages, and Arrow's messages, down to a gather of their values.
//
// Input: a Parquet file, or an Arrow one whose first fields are a list of strings.

#include "engine/tasks.h"
#include "fuzz/target.h"
#include "tables/arrow/ipc.h"
#include "tables/parquet/pages.h"
#include "tables/table_source.h"
#include "temporary_file.h"

namespace batchmill::fuzz {
namespace {

using namespace tables;

constexpr uint64_t kMostValues = 1 << 16;  // A few bytes may soundly stand for any number.

void read_leaf(const PiecesPtr& pieces, const Leaf& leaf) {
  const size_t lists = leaf.steps.size();
  const uint64_t rows = pieces->bounds().back();
  if (lists >= kMaxDepth || rows > kMostValues) return;
  const tables::Output output{{"x", Scalar::kUInt8, {}, lists + 1, true, ""},
                              {},
                              std::vector<std::string>(lists + 1),
                              "",
                              {}};
  const SourcePtr source = table_source({{"a", rows}}, {{output, leaf, {}, true, {pieces}}});
  require(source->layout().rows() == rows, "its blocks have all the rows");
  const Range all{0, rows};
  read_batch(*source, {&all, rows > 0 ? 1U : 0U});
}

void try_parquet(Bytes bytes, const FilePtr& file) {
  const uint64_t size = load<uint32_t>(bytes.last(8).data());
  if (size + 12 > bytes.size()) return;
  const auto footer = std::make_shared<parquet::Footer>(bytes.last(size + 8).first(size));
  if (std::ranges::any_of(footer->chunks,
                          [](const auto& chunk) { return chunk.values > kMostValues; }))
    return;
  for (size_t number = 0; number < std::min<size_t>(footer->leaves.size(), 8); ++number) {
    const parquet::Stored& stored = footer->leaves[number];
    const Leaf leaf{{stored.filled.size(), {Leaf::Step::Kind::kList, 4}},
                    stored.width > 0 ? Leaf::Layout::kFixed : Leaf::Layout::kStrings,
                    stored.width > 0 ? stored.width : 4};
    if (stored.width > 64) continue;
    accepts([&] {
      read_leaf(std::make_shared<parquet::Pages>(
                    file, footer, number, parquet::find_pages(*file, *footer, number, Stop())),
                leaf);
    });
  }
}

}  // namespace

void try_input(Input input) {
  const Buffer bytes = with_slack(input.rest());
  if (bytes.size() < 12) return;
  const TemporaryFile stored(bytes.bytes());
  const FilePtr file = stored.open();
  accepts([&] {
    if (as_text(bytes.bytes()).starts_with("PAR1")) return try_parquet(bytes.bytes(), file);
    const Leaf leaf{{{Leaf::Step::Kind::kList, 4}}, Leaf::Layout::kStrings, 4};
    read_leaf(
        arrow::leaf_of(arrow::read_messages(file, arrow::find_messages(*file, Stop()).bytes()),
                       leaf, {0, 1}, 0),
        leaf);
  });
}

}  // namespace batchmill::fuzz
