#include "records/example/tensor_proto.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "columns/batch.h"
#include "records/example/varint.h"

namespace batchmill::example {
namespace {

// A value of TensorFlow's DataType, and the repeated field that may hold such values.
struct DataType {
  uint64_t number;
  Scalar scalar;
  uint32_t field;
  bool as_varints;
};

constexpr auto kDataTypes = std::to_array<DataType>({
    {1, Scalar::kFloat32, 5, false},
    {2, Scalar::kFloat64, 6, false},
    {3, Scalar::kInt32, 7, true},
    {4, Scalar::kUInt8, 7, true},
    {5, Scalar::kInt16, 7, true},
    {6, Scalar::kInt8, 7, true},
    {8, Scalar::kComplex64, 9, false},
    {9, Scalar::kInt64, 10, true},
    {10, Scalar::kBool, 11, true},
    {14, Scalar::kBFloat16, 13, true},
    {17, Scalar::kUInt16, 7, true},
    {18, Scalar::kComplex128, 12, false},
    {19, Scalar::kFloat16, 13, true},
    {22, Scalar::kUInt32, 16, true},
    {23, Scalar::kUInt64, 17, true},
});

std::string describe(std::string_view dtype, const std::vector<uint64_t>& shape) {
  std::string text = message(dtype, " of shape [");
  for (size_t i = 0; i < shape.size(); ++i) text += message(i > 0 ? ", " : "", shape[i]);
  return text + "]";
}

void read_shape(Bytes message, std::vector<uint64_t>& shape) {
  wire::for_each_field(message, [&](wire::Field dimension) {
    if (dimension.tag != kSecond) return;
    shape.push_back(0);
    wire::for_each_field(dimension.bytes, [&](wire::Field size) {
      if (size.tag == wire::tag(1, wire::kVarint)) shape.back() = wire::varint_of(size);
    });
  });
}

// Without tensor_content, values are listed, and the last stands for all that follow it.
Buffer listed_values(Bytes proto, const DataType& data_type, uint64_t wanted_bytes) {
  const size_t width = size_of(data_type.scalar);
  Buffer values;
  wire::for_each_field(proto, [&](wire::Field field) {
    if (field.tag >> 3 != data_type.field) return;
    if (!data_type.as_varints) {
      values.append(field.bytes);
      return;
    }
    const uint8_t* const end = field.bytes.data() + field.bytes.size();
    for (const uint8_t* at = field.bytes.data(); at < end;) {
      uint64_t value = 0;
      if (!read_varint(at, end, value)) wire::throw_malformed("a number is cut or too long");
      std::memcpy(values.extend(width), &value, width);
    }
  });
  if (values.size() % width == 0 && values.size() < wanted_bytes) {
    std::array<uint8_t, 16> last{};
    if (values.size() > 0) std::memcpy(last.data(), values.data() + values.size() - width, width);
    const uint64_t missing = wanted_bytes - values.size();
    repeat_value({last.data(), width}, missing / width, values.extend(missing));
  }
  return values;
}

}  // namespace

Bytes tensor_content(Bytes proto, const ColumnType& type, Scratch& scratch) {
  uint64_t number = 0;
  std::vector<uint64_t> shape;
  Bytes content;
  const auto misfit = [&](const std::string& found) {
    return Misfit{found, "a tensor, " + describe(name_of(type.scalar), type.shape)};
  };
  try {
    wire::for_each_field(proto, [&](wire::Field field) {
      if (field.tag == wire::tag(1, wire::kVarint)) number = wire::varint_of(field);
      if (field.tag == kSecond) read_shape(field.bytes, shape);
      if (field.tag == wire::tag(4, wire::kDelimited)) content = field.bytes;
    });
  } catch (const CorruptData&) {
    throw misfit("does not hold a serialized tensor");
  }
  const auto* const found = std::find_if(kDataTypes.begin(), kDataTypes.end(),
                                         [&](const DataType& t) { return t.number == number; });
  if (found == kDataTypes.end()) throw misfit("does not hold a serialized tensor of numbers");
  if (found->scalar != type.scalar || shape != type.shape) {
    throw misfit("holds " + describe(name_of(found->scalar), shape));
  }
  if (!content.empty()) return content;
  return scratch.emplace_back(listed_values(proto, *found, type.item_bytes())).bytes();
}

}  // namespace batchmill::example
