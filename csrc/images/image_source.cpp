#include "images/image_source.h"

#include <algorithm>

namespace batchmill::images {
namespace {

// A piece is long enough to be worth a lock, and short enough that nobody waits long for the last.
constexpr uint64_t kDecodedPieceBytes = 256 << 10;
constexpr uint64_t kMostDecodedInPiece = 8;
constexpr uint64_t kCopiedPieceBytes = 4 << 20;

// The base's columns for some consecutive rows of a call.
struct Lot {
  size_t first = 0;
  size_t count = 0;
  std::vector<Column> columns;
};

// The bytes of one pixel, in a column whose sides these are.
size_t pixel_bytes(const ColumnType& type, Sides sides) {
  if (!type.is_open) return type.item_bytes() / sides[kY] / sides[kX];
  size_t bytes = size_of(type.scalar);
  for (const uint64_t length : type.shape) bytes *= std::max<uint64_t>(length, 1);
  return bytes;
}

// One call of `fill`.
class Filling {
 public:
  Filling(const Source& source, const Source& base, const Recipe& recipe, Rows rows, Columns out)
      : source_(source), base_(base), recipe_(recipe), out_(out) {
    for (const Range range : rows) {
      for (uint64_t row = range.first; row < range.end(); ++row) rows_.push_back(row);
    }
    valid_.assign(rows_.size(), 1);
    if (recipe.boxes > 0) placements_.resize(rows_.size() * recipe.variants.size());
  }

  void run(Rows rows, Inputs& inputs) {
    // A piece reads its own rows where it can, so that they are in the cache when it decodes them.
    const Source::Traits traits = source_.traits();
    on_caller_ = inputs.on_caller;
    const bool at_once = on_caller_ || base_.traits().draws || has_open_variant() ||
                         ((traits.compressed || traits.remote) && !inputs.prepared);
    if (at_once) read_all(rows, inputs);
    const size_t each = rows_per_piece(make_room());
    const size_t pieces = ceil_div(rows_.size(), each);
    if (!at_once) lots_.resize(pieces);

    const auto keys = inputs.draws;
    const auto fill_piece = [&](size_t piece, Inputs& own) {
      const size_t first = piece * each;
      const size_t end = std::min(first + each, rows_.size());
      Lot& lot = at_once ? lots_[0] : lots_[piece] = read(first, end, own);
      Painter painter(recipe_.variants, recipe_.decoding.max_pixels, recipe_.fast);
      std::vector<uint8_t*> to(recipe_.variants.size());
      for (size_t row = first; row < end; ++row) paint(lot, row, keys[row], painter, to);
      if (!at_once)
        std::ranges::generate_n(lot.columns.begin(), pictures(), [] { return Column(); });
    };
    if (recipe_.calls_back) {
      for (size_t piece = 0; piece < pieces; ++piece) fill_piece(piece, inputs);
    } else if (!std::exchange(on_caller_, false)) {
      inputs.in_pieces(pieces, fill_piece);
    } else {
      // All threads take what the core can decode, and this one the pieces that are left.
      std::vector<uint8_t> left(pieces);
      inputs.in_pieces(pieces, [&](size_t piece, Inputs& own) {
        try {
          fill_piece(piece, own);
        } catch (const NeedsCaller&) {
          left[piece] = 1;
        }
      });
      on_caller_ = true;
      for (size_t piece = 0; piece < pieces; ++piece) {
        if (left[piece] != 0) fill_piece(piece, inputs);
      }
    }

    for (const Lot& lot : lots_) {
      move_boxes(lot);
      if (!at_once) pass_on(lot);
    }
    if (recipe_.zeros) out_[recipe_.variants.size() * made()].values.append(valid_);
  }

 private:
  // The image or a mask, in one variant.
  struct Canvas {
    uint8_t* start = nullptr;
    size_t pixel_bytes = 0;
    size_t row_bytes = 0;
  };

  size_t pictures() const { return 1 + recipe_.masks; }
  size_t made() const { return pictures() + recipe_.boxes; }
  Columns passed() const { return out_.last(base_.schema().size() - made()); }

  bool has_open_variant() const {
    const auto types = std::span(source_.schema()).first(recipe_.variants.size() * made());
    return std::ranges::any_of(types, &ColumnType::is_open);
  }

  // The columns that are passed on are lent to the base, which appends to them.
  void read_all(Rows rows, Inputs& inputs) {
    lots_.push_back({0, rows_.size(), std::vector<Column>(base_.schema().size())});
    const Columns lent = std::span(lots_[0].columns).subspan(made());
    std::ranges::swap_ranges(passed(), lent);
    base_.fill(rows, inputs, lots_[0].columns);
    std::ranges::swap_ranges(passed(), lent);
    inputs.release();  // A file that has changed must not be blamed on its images.
  }

  Lot read(size_t first, size_t end, Inputs& inputs) const {
    std::vector<Range> rows;
    for (size_t row = first; row < end; ++row) add_rows(rows, {rows_[row], 1});
    Lot lot{first, end - first, std::vector<Column>(base_.schema().size())};
    base_.fill(rows, inputs, lot.columns);
    return lot;
  }

  // Gives the bytes of one row.
  size_t make_room() {
    size_t total = 0;
    for (size_t variant = 0; variant < recipe_.variants.size(); ++variant) {
      const Sides sides = sides_of(variant);
      for (size_t picture = 0; picture < pictures(); ++picture) {
        const size_t number = (variant * made()) + picture;
        const size_t pixel = pixel_bytes(source_.schema()[number], sides);
        const size_t bytes = pixel * sides[kY] * sides[kX];
        Column& column = out_[number];
        if (source_.schema()[number].is_open) column.sides.assign(sides.begin(), sides.end());
        const size_t blank = std::exchange(column.unsized_rows, 0);
        if (bytes == 0) column.unsized_rows = blank + rows_.size();
        uint8_t* const start = column.values.extend((blank + rows_.size()) * bytes);
        std::memset(start, 0, blank * bytes);
        canvases_.push_back({start + (blank * bytes), pixel, bytes});
        total += bytes;
      }
    }
    return total;
  }

  size_t rows_per_piece(size_t row_bytes) const {
    const bool decodes = base_.schema()[0].is_bytes;
    const uint64_t rows = (decodes ? kDecodedPieceBytes : kCopiedPieceBytes) / (row_bytes + 1);
    return std::clamp<uint64_t>(rows, 1, decodes ? kMostDecodedInPiece : rows_.size() + 1);
  }

  // Zero, while an open variant has met no image that it can read.
  Sides sides_of(size_t variant) {
    const std::vector<Step>& steps = recipe_.variants[variant].steps;
    const ColumnType& input = base_.schema()[0];
    if (!input.is_bytes) return *sides_after(steps, sides_in(input));
    if (const auto fixed = sides_after(steps, std::nullopt)) return *fixed;
    Sides sides{};
    std::ranges::copy(out_[variant * made()].sides, sides.begin());
    for (size_t row = 0; row < rows_.size(); ++row) {
      on_picture(row, 0, [&] {
        const Sides own = *sides_after(steps, upright_sides(open(lots_[0], row, 0)->header()));
        if (sides[kY] == 0) sides = own;
        if (own == sides) return;
        throw SchemaMismatch(message(
            "the image comes to ", describe(own), ", but others of its batch to ", describe(sides),
            ". Add a step that fixes the size, such as images.Resize((height, width)) or a crop, ",
            "or batch them by size with Pools.by_column"));
      });
    }
    return sides;
  }

  static Sides sides_in(const ColumnType& array) {
    return {static_cast<int32_t>(array.shape[0]), static_cast<int32_t>(array.shape[1])};
  }

  DecoderPtr open(const Lot& lot, size_t row, size_t picture) const {
    const ColumnType& type = base_.schema()[picture];
    const Column& column = lot.columns[picture];
    row -= lot.first;
    if (!type.is_bytes) {
      const PixelType pixel{type.shape.size() > 2 ? type.shape[2] : 1, size_of(type.scalar)};
      return open_pixels({column.values.data() + (row * type.item_bytes()),
                          type.shape[1] * pixel.bytes(),
                          {{}, sides_in(type)},
                          pixel});
    }
    const auto ends = column.offsets[0].as<uint64_t>();
    DecodeOptions options = recipe_.decoding;
    options.as_stored = picture > 0;
    const Bytes image = column.values.bytes().subspan(ends[row], ends[row + 1] - ends[row]);
    if (DecoderPtr decoder = recipe_.calls_back ? nullptr : open_image(image, options))
      return decoder;
    if (!on_caller_) throw NeedsCaller();
    return recipe_.in_python(image, options);
  }

  // Runs `work` unless the row is invalid. What it throws names the place, or makes the row
  // invalid.
  template <typename Work>
  void on_picture(size_t row, size_t picture, const Work& work) {
    try {
      if (valid_[row] != 0) work();
    } catch (Error& error) {
      valid_[row] = 0;
      if (recipe_.zeros && dynamic_cast<SchemaMismatch*>(&error) == nullptr) return;
      error.at(message(base_.locate(rows_[row]), ": ", quote(base_.schema()[picture].name)));
      throw;
    }
  }

  void paint(const Lot& lot, size_t row, uint64_t key, Painter& painter, std::span<uint8_t*> to) {
    for (size_t picture = 0; picture < pictures(); ++picture) {
      for (size_t variant = 0; variant < to.size(); ++variant) {
        const Canvas& canvas = canvases_[(variant * pictures()) + picture];
        to[variant] = canvas.start + (row * canvas.row_bytes);
      }
      on_picture(row, picture, [&] {
        const DecoderPtr decoder = open(lot, row, picture);
        if (picture > 0) {
          check_mask(decoder->header().type, picture);
          return painter.paint_mask(*decoder, to);
        }
        if (recipe_.refuses_turned && decoder->header().orientation != 1) {
          throw SchemaMismatch(
              "the image is stored turned, and its masks or boxes may have been drawn on it either "
              "way. If on the stored pixels, pass exif=True to turn them all upright, or "
              "exif=False to turn none. If on the upright image, save that in its place");
        }
        painter.draw(decoder->header(), key);
        painter.paint(*decoder, to);
        for (size_t variant = 0; variant < to.size() && recipe_.boxes > 0; ++variant) {
          placements_[(row * to.size()) + variant] = painter.placement(variant);
        }
      });
    }
    if (valid_[row] != 0) return;
    for (const Canvas& canvas : canvases_) {
      std::memset(canvas.start + (row * canvas.row_bytes), 0, canvas.row_bytes);
    }
  }

  void check_mask(PixelType found, size_t picture) const {
    const size_t value_bytes = size_of(source_.schema()[picture].scalar);
    const PixelType expected{canvases_[picture].pixel_bytes / value_bytes, value_bytes};
    if (found == expected) return;
    throw SchemaMismatch(message("the mask has ", found.channels, " channel(s) of ",
                                 8 * found.value_bytes, " bits, but the first row's has ",
                                 expected.channels, " of ", 8 * value_bytes));
  }

  void move_boxes(const Lot& lot) {
    const size_t variants = recipe_.variants.size();
    for (size_t input = pictures(); input < made(); ++input) {
      const ColumnType& type = base_.schema()[input];
      for (size_t row = lot.first; row < lot.first + lot.count; ++row) {
        for (size_t variant = 0; variant < variants; ++variant) {
          Column& out = out_[(variant * made()) + input];
          const size_t before = out.values.size();
          out.append_rows(type, lot.columns[input], row - lot.first, 1);
          std::span values(reinterpret_cast<float*>(out.values.data() + before),
                           (out.values.size() - before) / sizeof(float));
          if (valid_[row] == 0) std::ranges::fill(values, 0);
          on_picture(row, input, [&] {
            if (values.size() % 4 != 0) {
              throw SchemaMismatch(
                  message("there are ", values.size(), " numbers, and a box has 4"));
            }
            const Placement& placement = placements_[(row * variants) + variant];
            while (!values.empty())
              placement.move(take_first(values, 4).first<4>(), recipe_.box_format);
          });
        }
      }
    }
  }

  void pass_on(const Lot& lot) const {
    for (size_t input = made(); input < lot.columns.size(); ++input) {
      passed()[input - made()].append_rows(base_.schema()[input], lot.columns[input], 0, lot.count);
    }
  }

  const Source& source_;
  const Source& base_;
  const Recipe& recipe_;
  Columns out_;
  bool on_caller_ = false;  // Whether the thread at work may run Python.
  std::vector<uint64_t> rows_;
  std::vector<Canvas> canvases_;  // By variant, and then by picture.
  // Each piece writes only its own of these three.
  std::vector<Lot> lots_;
  std::vector<uint8_t> valid_;
  std::vector<Placement> placements_;  // By row, and then by variant.
};

class ImageSource final : public Adapter {
 public:
  ImageSource(const SourcePtr& source, Schema schema, Recipe recipe)
      : Adapter(source, std::move(schema),
                source->traits() |
                    Traits{.calls_back = recipe.calls_back, .draws = true, .in_pieces = true}),
        recipe_(std::move(recipe)) {}

  void fill(Rows rows, Inputs& inputs, Columns out) const override {
    Filling(*this, base(), recipe_, rows, out).run(rows, inputs);
  }

 private:
  Recipe recipe_;
};

}  // namespace

SourcePtr image_source(const SourcePtr& base, Schema schema, Recipe recipe) {
  return std::make_shared<ImageSource>(base, std::move(schema), std::move(recipe));
}

}  // namespace batchmill::images
