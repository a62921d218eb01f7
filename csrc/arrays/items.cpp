#include "arrays/items.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "columns/cast.h"

namespace batchmill {
namespace {

class PaddedText final : public ItemDecoder {
 public:
  PaddedText(Padding padding, std::string missing)
      : padding_(padding), missing_(std::move(missing)) {}

  uint64_t append(Bytes item, Decoding& decoding) const override {
    std::string_view text = as_text(item);
    if (padding_ == Padding::kTerminator) text = text.substr(0, text.find('\0'));
    while (padding_ == Padding::kSpaces && text.ends_with(' ')) text.remove_suffix(1);
    while (padding_ != Padding::kNone && text.ends_with('\0')) text.remove_suffix(1);
    if (text == missing_) return 0;
    decoding.out.values.append(as_bytes(text));
    return text.size();
  }

 private:
  Padding padding_;
  std::string missing_;
};

class TextIsPresent final : public ItemDecoder {
 public:
  explicit TextIsPresent(std::string missing) : missing_(std::move(missing)) {}

  uint64_t append(Bytes item, Decoding& decoding) const override {
    const std::string_view text = as_text(item);
    decoding.out.values.push(text.substr(0, text.find_last_not_of('\0') + 1) != missing_);
    return 1;
  }

 private:
  std::string missing_;
};

class Utf32Text final : public ItemDecoder {
 public:
  uint64_t append(Bytes item, Decoding& decoding) const override {
    size_t length = item.size() / 4;
    while (length > 0 && load<uint32_t>(&item[4 * (length - 1)]) == 0) --length;
    uint8_t* const start = decoding.out.values.reserve(4 * length);
    uint8_t* end = start;
    for (size_t i = 0; i < length; ++i) end = encode(load<uint32_t>(&item[4 * i]), end);
    decoding.out.values.advance(end - start);
    return end - start;
  }

 private:
  static uint8_t* encode(uint32_t point, uint8_t* out) {
    if (point < 0x80) {
      *out = point;
      return out + 1;
    }
    if (point > 0x10ffff) throw CorruptData(message(point, " is not a Unicode character"));
    const int tail = 1 + (point >= 0x800 ? 1 : 0) + (point >= 0x10000 ? 1 : 0);
    *out++ = (0xff80U >> tail) | (point >> (6 * tail));
    for (int i = tail - 1; i >= 0; --i) *out++ = 0x80 | ((point >> (6 * i)) & 0x3f);
    return out;
  }
};

class Unpacking final : public ItemDecoder {
 public:
  Unpacking(Scalar stored, double scale, double offset, std::vector<double> missing)
      : stored_(stored), scale_(scale), offset_(offset), missing_(std::move(missing)) {}

  bool is_elementwise() const override { return true; }

  uint64_t append(Bytes items, Decoding& decoding) const override {
    const size_t count = items.size() / size_of(stored_);
    const Scalar scalar = decoding.type.scalar;
    uint8_t* const to = decoding.out.values.extend(count * size_of(scalar));
    cast(stored_, items, scalar, to);
    if (scalar == Scalar::kFloat32) {
      unpack(std::span(reinterpret_cast<float*>(to), count));
    } else {
      unpack(std::span(reinterpret_cast<double*>(to), count));
    }
    return count;
  }

 private:
  // The product is rounded before the sum, as in NumPy. One loop might fuse them.
  template <typename T>
  void unpack(std::span<T> values) const {
    for (const double missing : missing_) {
      const auto mark = static_cast<T>(missing);
      for (T& value : values) value = value == mark ? std::numeric_limits<T>::quiet_NaN() : value;
    }
    if (const auto scale = static_cast<T>(scale_); scale != 1) {
      for (T& value : values) value *= scale;
    }
    if (const auto offset = static_cast<T>(offset_); offset != 0) {
      for (T& value : values) value += offset;
    }
  }

  Scalar stored_;
  double scale_;
  double offset_;
  std::vector<double> missing_;
};

class Lookup final : public ItemDecoder {
 public:
  Lookup(Bytes steps, uint64_t step_size, std::vector<uint64_t> ends, bool has_missing)
      : steps_(steps), step_size_(step_size), ends_(std::move(ends)), has_missing_(has_missing) {
    if (ends_.size() < 2 || !std::ranges::is_sorted(ends_) ||
        (step_size_ > 0 && ends_.back() > steps_.size() / step_size_)) {
      throw std::invalid_argument("offsets must ascend, and stay inside the values");
    }
  }

  uint64_t referenced_bytes() const override { return steps_.size(); }

  uint64_t append(Bytes item, Decoding& decoding) const override {
    const int64_t code = signed_value(item);
    const uint64_t entry = static_cast<uint64_t>(code) + 1;
    if (entry >= ends_.size() - 1) {
      throw CorruptData(message("its code is ", code, ", of ", ends_.size() - 2, " categories"));
    }
    if (entry == 0 && !has_missing_) {
      throw SchemaMismatch(message("its category is missing, which ", name_of(decoding.type.scalar),
                                   " cannot express. Write the column again as floats"));
    }
    const uint64_t length = ends_[entry + 1] - ends_[entry];
    if (!decoding.out.wants_values) return length;
    decoding.out.values.append(steps_.subspan(ends_[entry] * step_size_, length * step_size_));
    return length;
  }

 private:
  static int64_t signed_value(Bytes item) {
    switch (item.size()) {
      case 1:
        return load<int8_t>(item.data());
      case 2:
        return load<int16_t>(item.data());
      case 4:
        return load<int32_t>(item.data());
      case 8:
        return load<int64_t>(item.data());
      default:
        throw CorruptData(message("its codes have ", item.size(), " bytes"));
    }
  }

  Bytes steps_;
  uint64_t step_size_;
  std::vector<uint64_t> ends_;
  bool has_missing_;
};

}  // namespace

ItemDecoderPtr padded_text(Padding padding, std::string missing) {
  return std::make_shared<PaddedText>(padding, std::move(missing));
}

ItemDecoderPtr unpacking(Scalar stored, double scale, double offset, std::vector<double> missing) {
  return std::make_shared<Unpacking>(stored, scale, offset, std::move(missing));
}

ItemDecoderPtr text_is_present(std::string missing) {
  return std::make_shared<TextIsPresent>(std::move(missing));
}

ItemDecoderPtr utf32_text() { return std::make_shared<Utf32Text>(); }

ItemDecoderPtr lookup(Bytes steps, uint64_t step_size, std::vector<uint64_t> ends,
                      bool has_missing) {
  return std::make_shared<Lookup>(steps, step_size, std::move(ends), has_missing);
}

}  // namespace batchmill
