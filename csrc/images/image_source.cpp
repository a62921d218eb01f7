#include "images/image_source.h"

#include <algorithm>

#include "views/row_map.h"

namespace batchmill::images {
namespace {

constexpr uint64_t kDecodedPieceBytes = 256 << 10;
constexpr uint64_t kMostDecodedInPiece = 8;
constexpr uint64_t kCopiedPieceBytes = 4 << 20;

// The inputs are `pictures`, which are the image and its masks, and then boxes. Each variant has an
// output for each input.
class ImageTask final : public RowTask {
 public:
  ImageTask(Schema inputs, Schema outputs, ImageOptions options)
      : inputs_(std::move(inputs)), outputs_(std::move(outputs)), options_(std::move(options)) {
    inputs_.resize(pictures() + options_.boxes);
  }

  std::unique_ptr<Worker> worker() const override { return std::make_unique<Painting>(*this); }

  size_t rows_in_piece(size_t dense_bytes) const override {
    if (!inputs_[0].is_bytes)
      return kCopiedPieceBytes / (dense_bytes + 1) /
             (Painter::has_effects(options_.variants) ? 16 : 1);
    return std::min(kDecodedPieceBytes / (dense_bytes + 1), kMostDecodedInPiece);
  }

 private:
  class Painting final : public Worker {
   public:
    explicit Painting(const ImageTask& task)
        : task_(task),
          painter_(task.options_.variants, task.options_.decoding.max_pixels, task.options_.fast),
          to_(task.options_.variants.size()) {}

    void make(Row& row, Room room) override {
      for (row.at = 0; row.at < task_.pictures(); ++row.at) {
        for (size_t i = 0; i < to_.size(); ++i) to_[i] = room.dense[task_.output(i, row.at)];
        const DecoderPtr decoder = task_.open(row);
        if (row.at > 0) {
          task_.check_mask(decoder->header().type, row.at);
          painter_.paint_mask(*decoder, to_);
        } else {
          draw(row, decoder->header());
          painter_.paint(*decoder, to_);
        }
      }
      for_boxes(row, room, [&](size_t variant, std::span<float> values) {
        if (values.size() % 4 != 0)
          throw SchemaMismatch(message("there are ", values.size(), " numbers, and a box has 4"));
        while (!values.empty())
          painter_.move_box(variant, take_first(values, 4).first<4>(), task_.options_.box_format);
      });
    }

    void blank(Row& row, Columns lists) override {
      for_boxes(row, {{}, lists},
                [](size_t /*variant*/, std::span<float> values) { std::ranges::fill(values, 0); });
    }

    void measure(Row& row, std::span<RowTask::Sides> sides) override {
      draw(row, task_.open(row)->header());
      for (size_t i = 0; i < to_.size(); ++i) {
        if (!task_.outputs_[task_.output(i, 0)].is_open) continue;
        const images::Sides own = painter_.sides(i);
        const RowTask::Sides& known = sides[task_.output(i, 0)];
        if (!known.empty() &&
            !std::ranges::equal(known, own, [](uint64_t a, uint64_t b) { return a == b; })) {
          throw SchemaMismatch(
              message("the image comes to ", describe(own), ", but others of its batch to ",
                      describe({static_cast<int32_t>(known[kY]), static_cast<int32_t>(known[kX])}),
                      ". Add a step that fixes the size, such as images.Resize((height, width)) or "
                      "a crop, ",
                      "or batch them by size with Pools.by_column"));
        }
        std::ranges::fill(sides.subspan(task_.output(i, 0), task_.pictures()),
                          RowTask::Sides(own.begin(), own.end()));
      }
    }

   private:
    void draw(const Row& row, const Header& header) {
      if (task_.options_.refuses_turned && header.orientation != 1) {
        throw SchemaMismatch(
            "the image is stored turned, and its masks or boxes may have been drawn on it either "
            "way. If on the stored pixels, pass exif=True to turn them all upright, or "
            "exif=False to turn none. If on the upright image, save that in its place");
      }
      painter_.draw(header, row.key);
    }

    // Copies each variant's boxes to their place, and lets `change` have them there.
    template <typename Change>
    void for_boxes(Row& row, Room room, const Change& change) const {
      for (row.at = task_.pictures(); row.at < task_.inputs_.size(); ++row.at) {
        const ColumnType& type = task_.inputs_[row.at];
        for (size_t i = 0; i < to_.size(); ++i) {
          Column& out = room.lists[task_.output(i, row.at)];
          const size_t before = out.values.size();
          out.append_rows(type, row.columns[row.at], row.index, 1);
          const std::span added(out.values.data() + before, out.values.size() - before);
          change(i,
                 std::span(reinterpret_cast<float*>(added.data()), added.size() / sizeof(float)));
          if (type.depth == 0 && !room.dense.empty())
            std::ranges::copy(added, room.dense[task_.output(i, row.at)]);
        }
      }
    }

    const ImageTask& task_;
    Painter painter_;
    std::vector<uint8_t*> to_;
  };

  size_t pictures() const { return 1 + options_.masks; }
  size_t output(size_t variant, size_t input) const { return (variant * inputs_.size()) + input; }

  static PixelType pixel_of(const ColumnType& array) {
    return {array.shape.size() > 2 ? array.shape[2] : 1, size_of(array.scalar)};
  }

  DecoderPtr open(const Row& row) const {
    const ColumnType& type = inputs_[row.at];
    if (!type.is_bytes) {
      return open_pixels(
          {row.columns[row.at].values.data() + (row.index * type.item_bytes()),
           type.shape[1] * pixel_of(type).bytes(),
           {{}, {static_cast<int32_t>(type.shape[0]), static_cast<int32_t>(type.shape[1])}},
           pixel_of(type)});
    }
    DecodeOptions decoding = options_.decoding;
    decoding.as_stored = row.at > 0;
    if (DecoderPtr decoder =
            options_.calls_back ? nullptr : open_image(row.string(row.at), decoding))
      return decoder;
    if (!row.on_caller) throw NeedsCaller();
    return options_.in_python(row.string(row.at), decoding);
  }

  void check_mask(PixelType found, size_t mask) const {
    const PixelType expected = pixel_of(outputs_[mask]);
    if (found == expected) return;
    throw SchemaMismatch(message("the mask has ", found.channels, " channel(s) of ",
                                 8 * found.value_bytes, " bits, but the first row's has ",
                                 expected.channels, " of ", 8 * expected.value_bytes));
  }

  Schema inputs_;
  Schema outputs_;
  ImageOptions options_;
};

}  // namespace

SourcePtr image_source(const SourcePtr& base, Schema schema, ImageOptions options) {
  const RowMapOptions mapping{1 + options.masks + options.boxes, options.zeros, options.calls_back};
  auto task = std::make_shared<ImageTask>(base->schema(), schema, std::move(options));
  return row_map(base, std::move(schema), std::move(task), mapping);
}

}  // namespace batchmill::images
