#include "records/tar/npy.h"

#include <algorithm>
#include <charconv>

#include "arrays/strided.h"
#include "codec/byte_reader.h"
#include "columns/cast.h"

namespace batchmill::tar {
namespace {

constexpr std::array<std::pair<std::string_view, Scalar>, 14> kCodes{
    {{"b1", Scalar::kBool},
     {"i1", Scalar::kInt8},
     {"i2", Scalar::kInt16},
     {"i4", Scalar::kInt32},
     {"i8", Scalar::kInt64},
     {"u1", Scalar::kUInt8},
     {"u2", Scalar::kUInt16},
     {"u4", Scalar::kUInt32},
     {"u8", Scalar::kUInt64},
     {"f2", Scalar::kFloat16},
     {"f4", Scalar::kFloat32},
     {"f8", Scalar::kFloat64},
     {"c8", Scalar::kComplex64},
     {"c16", Scalar::kComplex128}}};

[[noreturn]] void throw_damaged() { throw CorruptData("it is no .npy data, or is damaged"); }

// The header is a Python dict. Gives what follows a key and its colon.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) throw_damaged();
  return header.substr(start);
}

std::vector<uint64_t> shape_in(std::string_view text) {
  std::vector<uint64_t> shape;
  text = text.substr(0, text.find(')'));
  for (size_t at = 0; (at = text.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(text.begin() + at, text.end(), shape.emplace_back());
    if (error != std::errc()) throw_damaged();
    at = end - text.begin();
  }
  return shape;
}

bool is_complex(Scalar scalar) { return scalar >= Scalar::kComplex64; }

Buffer in_native_order(const Npy& npy) {
  const size_t width = size_of(npy.scalar);
  Buffer values;
  values.append(npy.values);
  for (size_t to = 0; npy.fortran_order && to < values.size() / width; ++to) {
    uint64_t from = 0;
    uint64_t rest = to;
    for (size_t axis = npy.shape.size(); axis-- > 0; rest /= npy.shape[axis]) {
      from = (from * npy.shape[axis]) + (rest % npy.shape[axis]);
    }
    std::memcpy(values.data() + (to * width), &npy.values[from * width], width);
  }
  if (npy.big_endian) {
    swap_bytes({values.data(), values.size()}, is_complex(npy.scalar) ? width / 2 : width);
  }
  return values;
}

std::string describe(Scalar scalar, std::span<const uint64_t> shape, std::string_view first = "") {
  std::string lengths(first);
  for (const uint64_t length : shape) lengths += message(lengths.empty() ? "" : ", ", length);
  return message(name_of(scalar), " [", lengths, "]");
}

}  // namespace

Npy read_npy(Bytes member) {
  if (!as_text(member).starts_with("\x93NUMPY") || member.size() < 12) throw_damaged();
  ByteReader reader(member.subspan(8));
  const std::string_view header =
      as_text(reader.take(reader.little_endian(member[6] == 1 ? 2 : 4)));
  std::string_view descr = value_of(header, "descr").substr(1);
  descr = descr.substr(0, descr.find_first_of("'\""));
  const auto* const code = std::ranges::find_if(
      kCodes, [&](const auto& each) { return !descr.empty() && each.first == descr.substr(1); });
  if (code == kCodes.end()) throw SchemaMismatch("the array does not hold plain numbers");

  Npy npy{code->second, descr[0] == '>' && size_of(code->second) > 1,
          value_of(header, "fortran_order").starts_with("True"),
          shape_in(value_of(header, "shape")), reader.rest()};
  uint64_t size = size_of(npy.scalar);
  for (const uint64_t length : npy.shape) {
    if (length > INT64_MAX >> 24 || __builtin_mul_overflow(size, length, &size)) throw_damaged();
  }
  if (size != npy.values.size()) throw_damaged();
  return npy;
}

void append_npy(Bytes member, const ColumnType& type, bool casts, Column& out) {
  const Npy npy = read_npy(member);
  const bool type_fits =
      npy.scalar == type.scalar || (casts && (is_complex(type.scalar) || !is_complex(npy.scalar)));
  if (!type_fits || npy.shape.size() != type.depth + type.shape.size() ||
      !std::ranges::equal(std::span(npy.shape).subspan(type.depth), type.shape)) {
    throw SchemaMismatch(message(
        "the array is ", describe(npy.scalar, npy.shape), ", but the schema expects ",
        describe(type.scalar, type.shape, type.depth > 0 ? "any" : ""), ". In columns={",
        quote(type.name), ": ...}, a spec casts it, bm.VarLen(dtype, shape=...) lets the first ",
        "axis vary, and bm.Fixed(\"bytes\") leaves it unparsed"));
  }
  const bool is_plain = !npy.big_endian && !npy.fortran_order;
  const Buffer rearranged = is_plain ? Buffer() : in_native_order(npy);
  const Bytes values = is_plain ? npy.values : rearranged.bytes();
  const size_t count = values.size() / size_of(npy.scalar);
  uint8_t* const to = out.values.extend(count * size_of(type.scalar));
  if (const size_t done = cast(npy.scalar, values, type.scalar, to); done < count) {
    throw SchemaMismatch("it " + describe_misfit(npy.scalar, values, done, type.scalar));
  }
  if (type.depth > 0) out.end_list(0, npy.shape[0]);
}

}  // namespace batchmill::tar
