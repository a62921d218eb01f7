#include "tables/arrow/batches.h"

#include <algorithm>

#include "codec/byte_reader.h"
#include "codec/decompress.h"

namespace batchmill::tables::arrow {
namespace {

// The bytes of memory whose size nobody says.
constexpr uint64_t kUnknownSize = uint64_t{1} << 62;

// A buffer is a block if it is compressed or remote.
class ArrowLeaf final : public Pieces, public BlockStore {
 public:
  ArrowLeaf(BatchesPtr batches, Leaf leaf, std::vector<size_t> path, uint64_t index_width)
      : BlockStore(batches->buffers.size()),
        batches_(std::move(batches)),
        leaf_(std::move(leaf)),
        path_(std::move(path)),
        index_width_(index_width) {
    if (path_.size() != leaf_.steps.size() + 1 || leaf_.steps.size() > kMostSteps ||
        (batches_->bounds.size() > 1 && std::ranges::max(path_) >= batches_->fields)) {
      throw CorruptData("its batches do not fit its schema");
    }
    bounds_ = batches_->bounds;
    const auto is_packed = [](const Batches::Place& place) {
      return place.codec != Batches::Codec::kNone;
    };
    in_blocks_ = remote() || std::ranges::any_of(batches_->buffers, is_packed);
  }

  bool in_blocks() const override { return in_blocks_; }
  bool remote() const override { return batches_->file && batches_->file->remote(); }

  Cost cost(size_t piece) const override {
    Cost cost{.shared_number = batches_->array(piece, path_.back()).dictionary};
    if (!batches_->file) return {8 * (bounds_[piece + 1] - bounds_[piece]), 0, 0};
    for_each_buffer(piece, [&](uint64_t buffer, bool is_shared) {
      (is_shared ? cost.shared : cost.own) += decoded_size(buffer);
    });
    return cost;
  }

  void needs(size_t piece, Needs& needs) const override {
    if (in_blocks_)
      for_each_buffer(piece,
                      [&](uint64_t buffer, bool /*is_shared*/) { needs.add(Block{this, buffer}); });
  }

  void open(size_t piece, Inputs& inputs, Opened& opened) const override {
    opened.index_width = index_width_;
    opened.gap = 0;
    opened.dictionary = {};
    uint64_t slots = bounds_[piece + 1] - bounds_[piece];  // That the node must have.
    uint64_t shift = 0;  // A struct's offset counts for its fields.
    for (size_t node = 0; node < path_.size(); ++node) {
      Batches::Array array = batches_->array(piece, path_[node]);
      require(array.length >= shift + slots, piece);
      array.offset += shift;
      array.length -= shift;
      if (node < leaf_.steps.size()) {
        const auto [kind, size] = leaf_.steps[node];
        const bool is_struct = kind == Leaf::Step::Kind::kStruct;
        opened.nodes[node] =
            node_of(array, kind == Leaf::Step::Kind::kList ? 8 * size : 0, 1, piece, inputs);
        shift = is_struct ? array.offset : 0;
        slots = is_struct ? array.length : 0;
      } else if (leaf_.layout == Leaf::Layout::kNulls) {
        opened.nodes[node] = {nullptr, nullptr, 0, array.length};
      } else if (index_width_ == 0) {
        opened.nodes[node] = values_of(array, piece, inputs, opened);
      } else {
        require(array.dictionary != Batches::kNoDictionary, piece);
        opened.nodes[node] = node_of(array, 8 * index_width_, 0, piece, inputs);
        opened.dictionary =
            values_of(batches_->dictionaries[array.dictionary], piece, inputs, opened);
      }
    }
  }

  std::string place(size_t piece) const override { return message("batch ", piece); }

  uint64_t decoded_size(uint64_t buffer) const override {
    return batches_->buffers[buffer].decoded_size;
  }

  void add_stored(uint64_t buffer, std::vector<Extent>& extents) const override {
    extents.push_back(extent_of(buffer));
  }

  Buffer decode(uint64_t buffer, Inputs& inputs) const override {
    const Batches::Place& place = batches_->buffers[buffer];
    const Bytes stored = inputs.bytes(extent_of(buffer));
    Buffer decoded(place.decoded_size);
    const std::span out(decoded.data(), decoded.size());
    try {
      if (place.codec == Batches::Codec::kNone) std::ranges::copy(stored, out.begin());
      if (place.codec == Batches::Codec::kLz4) decode_lz4_frame(stored, out);
      if (place.codec == Batches::Codec::kZstd) decode_zstd(stored, out);
    } catch (Error& error) {
      error.at(message(batches_->file->path(), ", buffer at offset ", place.offset));
      throw;
    }
    return decoded;
  }

 private:
  Extent extent_of(uint64_t buffer) const {
    return {batches_->file.get(), batches_->buffers[buffer].offset, batches_->buffers[buffer].size};
  }

  void require(bool is_sound, size_t piece) const {
    if (is_sound) return;
    throw CorruptData(message(batches_->file ? batches_->file->path() : "a table", ", batch ",
                              piece, ": an array is shorter than its rows"));
  }

  template <typename Visit>
  void for_each_buffer(size_t piece, const Visit& visit) const {
    const auto visit_array = [&](const Batches::Array& array, bool is_shared) {
      for (uint64_t i = array.nulls > 0 ? 0 : 1; i < array.buffers; ++i) {
        if (decoded_size(array.first_buffer + i) > 0) visit(array.first_buffer + i, is_shared);
      }
    };
    for (const size_t field : path_) visit_array(batches_->array(piece, field), false);
    const uint32_t dictionary = batches_->array(piece, path_.back()).dictionary;
    if (dictionary != Batches::kNoDictionary) visit_array(batches_->dictionaries[dictionary], true);
  }

  Bytes bytes_of(const Batches::Array& array, uint64_t number, Inputs& inputs) const {
    if (number >= array.buffers) return {};
    const uint64_t buffer = array.first_buffer + number;
    const Batches::Place& place = batches_->buffers[buffer];
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (!batches_->file) return {reinterpret_cast<const uint8_t*>(place.offset), kUnknownSize};
    if (place.decoded_size == 0) return {};
    return in_blocks_ ? inputs.block({this, buffer}) : inputs.bytes(extent_of(buffer));
  }

  // Its second buffer has items of so many bits: one for each slot, and `more`.
  Node node_of(const Batches::Array& array, uint64_t bits, uint64_t more, size_t piece,
               Inputs& inputs) const {
    Node node{nullptr, nullptr, array.offset, array.length};
    if (array.length == 0) return node;
    const uint64_t end = array.offset + array.length;
    if (array.nulls > 0) {
      const Bytes valid = bytes_of(array, 0, inputs);
      require(valid.size() >= ceil_div(end, 8), piece);
      node.valid = valid.data();
    }
    if (bits == 0) return node;
    const Bytes items = bytes_of(array, 1, inputs);
    require(__uint128_t{items.size()} * 8 >= __uint128_t{end + more} * bits, piece);
    node.items = items.data();
    return node;
  }

  Node values_of(const Batches::Array& array, size_t piece, Inputs& inputs, Opened& opened) const {
    opened.texts.clear();
    for (uint64_t i = 2; i < array.buffers; ++i) opened.texts.push_back(bytes_of(array, i, inputs));
    const uint64_t bits = leaf_.layout == Leaf::Layout::kBits ? 1 : 8 * leaf_.width;
    return node_of(array, bits, leaf_.layout == Leaf::Layout::kStrings ? 1 : 0, piece, inputs);
  }

  BatchesPtr batches_;
  Leaf leaf_;
  std::vector<size_t> path_;
  uint64_t index_width_;
  bool in_blocks_;
};

}  // namespace

PiecesPtr leaf_of(BatchesPtr batches, Leaf leaf, std::vector<size_t> path, uint64_t index_width) {
  return std::make_shared<ArrowLeaf>(std::move(batches), std::move(leaf), std::move(path),
                                     index_width);
}

}  // namespace batchmill::tables::arrow
