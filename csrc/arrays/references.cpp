// The items of items.h that point into a file.
#include <array>
#include <stdexcept>
#include <utility>

#include "arrays/array.h"
#include "arrays/items.h"
#include "arrays/strided.h"
#include "base/error.h"

namespace batchmill {
namespace {

// A reference is a length (u32), the address of a collection (u64) and an index (u32). A collection
// is "GCOL", four more bytes and its size (u64), then objects: an index (u16), six more bytes, a
// size (u64) and the data, padded to eight bytes. Index 0 is the free space at the end.
class HeapReference final : public ItemDecoder {
 public:
  HeapReference(FilePtr file, uint64_t base, uint64_t swap_width)
      : file_(std::move(file)), base_(base), swap_width_(swap_width) {}

  uint64_t item_size() const override { return 16; }
  bool refers_afar() const override { return file_->remote(); }

  // Only a collection's header has its size. libhdf5 lets it grow to 64 KiB, or fits it to one
  // object.
  void needs(Bytes item, const ColumnType& type, Needs& needs) const override {
    const uint64_t bytes = load<uint32_t>(item.data()) * type.item_bytes();
    const uint64_t offset = base_ + load<uint64_t>(&item[4]);
    if (bytes == 0 || offset == base_ || offset >= file_->size()) return;
    const uint64_t guess = std::max<uint64_t>(64 << 10, bytes + (4 * kHeader));
    needs.add(Extent{file_.get(), offset, std::min(guess, file_->size() - offset)});
  }

  uint64_t append(Bytes item, Decoding& decoding) const override {
    const uint64_t length = load<uint32_t>(item.data());
    const auto address = load<uint64_t>(&item[4]);
    if (length == 0 || address == 0) return 0;
    if (!decoding.out.wants_values) return length;

    const Bytes object = find(base_ + address, load<uint32_t>(&item[12]), decoding);
    const uint64_t step = decoding.type.item_bytes();
    if (step == 0 || object.size() % step != 0 || object.size() / step != length) {
      throw_damaged(base_ + address);
    }
    decoding.out.values.append(object);
    uint8_t* const end = decoding.out.values.data() + decoding.out.values.size();
    swap_bytes({end - object.size(), end}, swap_width_);
    return length;
  }

 private:
  static constexpr uint64_t kHeader = 16;

  [[noreturn]] static void throw_damaged(uint64_t offset) {
    throw CorruptData(message("its variable-length data at byte offset ", offset, " is damaged"));
  }

  Bytes find(uint64_t offset, uint32_t index, Decoding& decoding) const {
    if (!inside(offset, kHeader, file_->size())) throw_damaged(offset);
    const Bytes header = decoding.inputs.bytes({file_.get(), offset, kHeader});
    const auto size = load<uint64_t>(&header[8]);
    if (!as_text(header).starts_with("GCOL") || !inside(offset, size, file_->size())) {
      throw_damaged(offset);
    }
    const Bytes collection = decoding.inputs.bytes({file_.get(), offset, size});

    const bool resumes = decoding.last_file == file_.get() && decoding.last_group == offset;
    for (uint64_t at : {resumes ? decoding.last_end : kHeader, kHeader}) {
      while (inside(at, kHeader, size)) {
        const auto found = load<uint16_t>(&collection[at]);
        const auto bytes = load<uint64_t>(&collection[at + 8]);
        const uint64_t data = at + kHeader;
        if (found == 0 || !inside(data, bytes, size)) break;
        at = data + (ceil_div(bytes, 8) * 8);
        if (found != index) continue;
        decoding.last_file = file_.get();
        decoding.last_group = offset;
        decoding.last_end = at;
        return collection.subspan(data, bytes);
      }
    }
    throw_damaged(offset);
  }

  FilePtr file_;
  uint64_t base_;
  uint64_t swap_width_;
};

class StridedReference final : public ItemDecoder {
 public:
  StridedReference(FilePtr file, uint64_t rank, uint64_t swap_width, uint64_t bytes)
      : file_(std::move(file)), rank_(rank), swap_width_(swap_width), bytes_(bytes) {
    if (rank > kMaxRank) throw std::invalid_argument("an array has too many axes");
  }

  uint64_t item_size() const override { return (1 + (2 * rank_)) * sizeof(int64_t); }
  uint64_t referenced_bytes() const override { return bytes_; }

  bool refers_afar() const override { return file_->remote(); }

  void needs(Bytes item, const ColumnType& type, Needs& needs) const override {
    needs.add(locate(item, size_of(type.scalar)).extent);
  }

  uint64_t append(Bytes item, Decoding& decoding) const override {
    const uint64_t value_size = size_of(decoding.type.scalar);
    const auto [shape, strides, size, extent, origin] = locate(item, value_size);
    if (size > 0 && decoding.out.wants_values) {
      StridedCopy copy{value_size, {}};
      auto target_stride = static_cast<ptrdiff_t>(value_size);
      for (size_t axis = rank_; axis-- > 0;) {
        copy.enclose({shape[axis], strides[axis], target_stride});
        target_stride *= static_cast<ptrdiff_t>(shape[axis]);
      }
      const Bytes stored = decoding.inputs.bytes(extent);
      uint8_t* const target = decoding.out.values.extend(size);
      copy(&stored[origin], target);
      swap_bytes({target, size}, swap_width_);
    }
    return rank_ > 0 ? shape[0] : 1;
  }

 private:
  struct Located {
    std::array<uint64_t, kMaxRank> shape;
    std::array<int64_t, kMaxRank> strides;
    uint64_t size;
    Extent extent;
    uint64_t origin;  // Of the first value, in the extent.
  };

  Located locate(Bytes item, uint64_t value_size) const {
    Located found;  // NOLINT(*-member-init)
    auto& [shape, strides, size, extent, origin] = found;
    const auto offset = load<uint64_t>(item.data());
    size = value_size;
    for (size_t axis = 0; axis < rank_; ++axis) {
      shape[axis] = load<uint64_t>(&item[8 * (1 + axis)]);
      strides[axis] = load<int64_t>(&item[8 * (1 + rank_ + axis)]);
      if (__builtin_mul_overflow(size, shape[axis], &size) || size > kMaxRowBytes) {
        throw Unsupported(message("it is larger than the limit of ", kMaxRowBytes, " bytes"));
      }
    }
    if (!strided_inside({shape.data(), rank_}, {strides.data(), rank_}, value_size, offset,
                        file_->size())) {
      throw CorruptData(message("its data at byte offset ", offset, " runs past the file's end"));
    }
    origin = 0;
    extent = {file_.get(), offset, size > 0 ? value_size : 0};
    for (size_t axis = 0; size > 0 && axis < rank_; ++axis) {
      const uint64_t reach = (shape[axis] - 1) * static_cast<uint64_t>(strides[axis]);
      origin -= strides[axis] < 0 ? reach : 0;
      extent.size += strides[axis] < 0 ? 0 - reach : reach;
    }
    extent.offset -= origin;
    return found;
  }

  FilePtr file_;
  uint64_t rank_;
  uint64_t swap_width_;
  uint64_t bytes_;
};

}  // namespace

ItemDecoderPtr heap_reference(FilePtr file, uint64_t base, uint64_t swap_width) {
  return std::make_shared<HeapReference>(std::move(file), base, swap_width);
}

ItemDecoderPtr strided_reference(FilePtr file, uint64_t rank, uint64_t swap_width, uint64_t bytes) {
  return std::make_shared<StridedReference>(std::move(file), rank, swap_width, bytes);
}

}  // namespace batchmill
