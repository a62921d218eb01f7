#pragma once

#include <optional>

#include "base/bytes.h"
#include "base/error.h"

namespace batchmill::tables::arrow {

// A table of FlatBuffers, in which Arrow's metadata is. Its fields go by their numbers. Throws
// CorruptData for whatever points outside the bytes, which must outlive it.
class FlatTable {
 public:
  // The root.
  explicit FlatTable(Bytes bytes) : FlatTable(bytes, 0) {}

  template <typename T>
  T number(size_t field) const {
    const uint64_t at = place_of(field);
    return at == 0 ? T{} : read<T>(at);
  }

  std::optional<FlatTable> table(size_t field) const {
    const uint64_t at = place_of(field);
    return at == 0 ? std::nullopt : std::optional(FlatTable(bytes_, at));
  }

  // The bytes of a vector whose items have this size.
  Bytes vector(size_t field, uint64_t item) const {
    const uint64_t at = place_of(field);
    if (at == 0) return {};
    const uint64_t start = at + read<uint32_t>(at);
    return part(start + 4, item * read<uint32_t>(start));
  }

  template <typename Visit>
  void tables(size_t field, const Visit& visit) const {
    const Bytes list = vector(field, 4);
    for (size_t at = 0; at < list.size(); at += 4)
      visit(FlatTable(bytes_, &list[at] - bytes_.data()));
  }

 private:
  FlatTable(Bytes bytes, uint64_t pointer)
      : bytes_(bytes), start_(pointer + read<uint32_t>(pointer)) {}

  Bytes part(uint64_t at, uint64_t size) const {
    if (!inside(at, size, bytes_.size())) throw CorruptData("its metadata is damaged");
    return bytes_.subspan(at, size);
  }

  template <typename T>
  T read(uint64_t at) const {
    return load<T>(part(at, sizeof(T)).data());
  }

  // 0 if it is absent.
  uint64_t place_of(size_t field) const {
    const uint64_t places = start_ - read<int32_t>(start_);
    if (4 + (2 * field) >= read<uint16_t>(places)) return 0;
    const uint64_t offset = read<uint16_t>(places + 4 + (2 * field));
    return offset == 0 ? 0 : start_ + offset;
  }

  Bytes bytes_;
  uint64_t start_;
};

}  // namespace batchmill::tables::arrow
