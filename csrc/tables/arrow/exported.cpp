#include "tables/arrow/exported.h"

namespace batchmill::tables::arrow {
namespace {

Batches::Array described(const Exported& given, Batches& batches) {
  const bool may_lack = given.nulls != 0 && given.buffer_count > 0 && given.buffers[0] != nullptr;
  Batches::Array array{static_cast<uint64_t>(given.length), static_cast<uint64_t>(given.offset),
                       may_lack ? 1U : 0U, batches.buffers.size(),
                       static_cast<uint32_t>(given.buffer_count)};
  for (const void* const buffer : std::span(given.buffers, given.buffer_count)) {
    batches.buffers.push_back({reinterpret_cast<uint64_t>(buffer)});
  }
  if (given.dictionary != nullptr) {
    batches.dictionaries.push_back(described(*given.dictionary, batches));
    array.dictionary = batches.dictionaries.size() - 1;
  }
  return array;
}

void add_fields(const Exported& parent, Batches& batches) {
  for (const Exported* const child : std::span(parent.children, parent.child_count)) {
    batches.arrays.push_back(described(*child, batches));
    add_fields(*child, batches);
  }
}

}  // namespace

void add_exported(const Exported& batch, Batches& batches) {
  const size_t before = batches.arrays.size();
  add_fields(batch, batches);
  batches.fields = batches.arrays.size() - before;
  batches.bounds.push_back(batches.bounds.back() + batch.length);
}

}  // namespace batchmill::tables::arrow
