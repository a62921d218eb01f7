// Example and SequenceExample records: the parser under every kind of spec, and the survey.
//
// Input: options (1 byte), three specs (4 bytes each), the record.

#include "columns/batch.h"
#include "fuzz/target.h"
#include "records/example/parser.h"
#include "records/example/survey.h"
#include "records/example/varint.h"
#include "records/tfrecord/frame.h"
#include "records/tfrecord/framing.h"
#include "temporary_file.h"

namespace batchmill::fuzz {
namespace {

using namespace example;

enum Form : uint8_t { kFixed, kVarLen, kCut, kPadded, kCutAndPadded, kRaw, kTensor, kForms };

constexpr std::array kKeys{"a", "b", "a key of more than sixteen bytes"};
constexpr uint64_t kScalars = static_cast<uint64_t>(Scalar::kComplexLongDouble) + 1;

void make_fixed(FeatureSpec& spec, uint64_t size, bool has_default) {
  ColumnType& type = spec.type;
  spec.count = size;
  if (type.is_bytes) {
    type.depth += size == 1 ? 0 : 1;
    if (has_default) spec.fallback.emplace(size, "default");
  } else {
    if (size != 1) type.shape = {size};
    if (has_default) spec.fallback.emplace(1, std::string(type.item_bytes(), '\0'));
  }
}

void make_var_len(FeatureSpec& spec, uint64_t size, bool cut, bool padded) {
  const std::string pad(padded && !spec.type.is_bytes ? size_of(spec.type.scalar) : 0, '\1');
  if (cut) spec.max_len = size;
  if (cut && !pad.empty()) {
    spec.type.shape = {size};
    spec.pad = pad;
  } else {
    ++spec.type.depth;
    spec.type.pad = pad;
  }
}

// The specs that Python can make. A dtype past the last Scalar is "bytes".
FeatureSpec make_spec(std::string key, Form form, uint64_t dtype, uint64_t size, uint64_t flags) {
  FeatureSpec spec;
  ColumnType& type = spec.type;
  type.name = std::move(key);
  type.is_bytes = dtype >= kScalars;
  type.scalar = type.is_bytes ? Scalar::kUInt8 : static_cast<Scalar>(dtype);
  spec.is_list = (flags & 1) != 0;
  type.depth = (type.is_bytes ? 1 : 0) + (spec.is_list ? 1 : 0);
  if (!type.is_bytes && (form >= kRaw || type.scalar >= Scalar::kComplex64)) {
    spec.encoding = form == kTensor ? Encoding::kTensor : Encoding::kRaw;
  }
  const bool encoded = spec.encoding != Encoding::kNone;
  spec.kind = type.is_bytes || encoded  ? Kind::kBytes
              : is_integer(type.scalar) ? Kind::kInt64
                                        : Kind::kFloat;
  if (form == kFixed || encoded) {
    make_fixed(spec, size, (flags & 2) != 0);
  } else {
    make_var_len(spec, size, form == kCut || form == kCutAndPadded,
                 form == kPadded || form == kCutAndPadded);
  }
  return spec;
}

void require_whole(Batch& batch, size_t number, const ColumnType& type) {
  const Column& column = batch.columns()[number];
  uint64_t values = 1;
  for (const uint64_t size : batch.shape(number)) values *= size;
  require(column.values.size() == values * size_of(type.scalar), "the values fill the shape");
  std::vector<std::span<const int64_t>> levels;
  for (size_t i = 0; i < batch.depth(number); ++i)
    levels.push_back(column.offsets[i].as<int64_t>());
  require(offsets_fit(levels, batch.shape(number)[0], batch.rows()), "the offsets fit");
}

// Everything that parsing the record twice in one batch gives: its buffers, or its error.
std::string outcome(const Parser& parser, Bytes record, uint8_t slack) {
  const Buffer copy = with_slack(record, slack);
  const std::array records{copy.bytes(), copy.bytes()};
  Batch batch(parser.schema(), records.size());
  batch.reserve({});
  size_t at = 0;
  try {
    parser.parse(records, batch.columns(), at);
  } catch (const Error& error) {
    require(at == 0, "the first bad record is blamed");
    return error.what();
  }
  batch.finish();
  std::string all;
  for (size_t i = 0; i < parser.schema().size(); ++i) {
    require_whole(batch, i, parser.schema()[i]);
    // The padding inside a long double is unspecified.
    if (parser.schema()[i].scalar == Scalar::kLongDouble) continue;
    all += as_text(batch.columns()[i].values.bytes());
    for (const Buffer& ends : batch.columns()[i].offsets) all += as_text(ends.bytes());
  }
  return all;
}

// A schema is inferred from the survey, so the parser must count as it does.
void try_survey(Bytes record) {
  Buffer frame(tfrecord::kHeader);
  frame.append(record);
  tfrecord::seal_frame(frame, 0);
  const TemporaryFile stored(frame.bytes());
  const tfrecord::TFRecordFraming framing(std::nullopt, true);
  const RecordFile file(stored.open(), framing.scan(frame.bytes(), false, Stop()),
                        framing.margins());
  const Range only{0, 1};
  const Survey found = survey(file, framing, {&only, 1}, Stop());
  if (found.records == 0) return;

  const std::array records{frame.bytes().subspan(tfrecord::kHeader, record.size())};
  for (const auto& [key, seen] : found.features) {
    if (seen.first_record.size() != 1) continue;
    const Kind kind = seen.first_record.begin()->first;
    const uint64_t dtype =
        kind == Kind::kBytes ? kScalars : static_cast<uint64_t>(scalar_named(name_of(kind)));
    const ExampleParser parser({make_spec(key.first, kVarLen, dtype, 0, key.second)},
                               std::make_shared<Adviser>(), false);
    Column column;
    size_t at = 0;
    try {
      parser.parse(records, {&column, 1}, at);
    } catch (const CorruptData&) {
      continue;  // The survey does not look inside numbers.
    }
    const auto ends = column.offsets[kind == Kind::kBytes ? 1 : 0].as<int64_t>();
    uint64_t most = 0;
    for (size_t i = 1; i < ends.size(); ++i) most = std::max<uint64_t>(most, ends[i] - ends[i - 1]);
    require(most == seen.most, "the survey counts what the parser reads");
  }
}

void try_varints(Bytes bytes, uint8_t slack) {
  const Buffer packed = with_slack(bytes, slack);
  const auto decoded = [&](auto kernel) -> std::optional<std::string> {
    Buffer out(bytes.size() * sizeof(uint64_t));
    auto* const first = reinterpret_cast<uint64_t*>(out.data());
    const uint64_t* const end = kernel(packed.bytes(), first);
    if (end == nullptr) return std::nullopt;
    return std::string(as_text(out.bytes().first((end - first) * sizeof(uint64_t))));
  };
  require(decoded(decode_varints) == decoded(decode_varints_portable), "the varint kernels agree");
}

}  // namespace

void try_input(Input input) {
  const auto options = static_cast<uint8_t>(input.number());
  std::vector<FeatureSpec> specs;
  std::vector<Adviser::Asked> asked;
  for (const char* const key : kKeys) {
    const auto form = static_cast<Form>(input.number() % kForms);
    const uint64_t dtype = input.number() % (kScalars + 3);
    const uint64_t size = 1 + (input.number() % 80);
    specs.push_back(make_spec(key, form, dtype, size, input.number()));
    asked.push_back({specs.back(), "spec", (options & 2) != 0});
  }
  const bool all_features = (options & 1) != 0;
  const ExampleParser parser(std::move(specs), std::make_shared<Adviser>(asked, all_features),
                             all_features);
  const Bytes record = input.rest();
  require(outcome(parser, record, 0) == outcome(parser, record, options),
          "what follows a record does not matter");
  try_varints(record, options);
  if (options % 16 == 15) try_survey(record);
}

}  // namespace batchmill::fuzz
