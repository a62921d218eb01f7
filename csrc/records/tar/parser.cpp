#include "records/tar/parser.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/rows.h"
#include "columns/cast.h"
#include "records/framing.h"
#include "records/tar/member.h"
#include "records/tar/npy.h"

namespace batchmill::tar {
namespace {

class RecordTape final : public Tape {
 public:
  explicit RecordTape(Bytes record) : rest_(record), size_(record.size()) {}

  uint64_t position() const override { return size_ - rest_.size(); }
  bool at_end() override { return rest_.empty(); }
  bool copy(uint8_t* to, uint64_t size) override {
    return std::ranges::copy(take(size), to).out == to + size;
  }
  bool skip(uint64_t size) override { return take(size).size() == size; }
  Bytes take(uint64_t size) { return take_first(rest_, size); }

 private:
  Bytes rest_;
  uint64_t size_;
};

void append_string(Bytes bytes, Column& out) {
  if (out.wants_values) append_streaming(out.values, bytes);
  out.end_list(0, bytes.size());
}

void append_integer(std::string_view text, const ColumnType& type, Column& out) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) {
    throw SchemaMismatch(message("it holds ", quote(text), ", which is no integer. Read it with ",
                                 "columns={", quote(type.name), ": bm.Fixed(\"bytes\"), ...}"));
  }
  const Bytes stored(reinterpret_cast<const uint8_t*>(&value), sizeof(value));
  if (cast(Scalar::kInt64, stored, type.scalar, out.values.extend(type.item_bytes())) == 0) {
    throw SchemaMismatch("it " + describe_misfit(Scalar::kInt64, stored, 0, type.scalar));
  }
}

void append(const FieldSpec& spec, std::optional<Bytes> data, Column& out) {
  if (spec.kind == FieldSpec::Kind::kValid) return out.values.push(data.has_value());
  if (!data && !spec.fallback) {
    throw SchemaMismatch(message("the row has no such member. Read ",
                                 quote(spec.type.name + "/valid"),
                                 " beside it, give it a default= in columns=, or leave it out"));
  }
  if (!data) {
    out.values.append(as_bytes(*spec.fallback));
    if (spec.type.depth > 0) out.end_list(0, spec.fallback->size());
    return;
  }
  if (spec.type.is_bytes) return append_string(*data, out);
  if (spec.kind == FieldSpec::Kind::kInteger) return append_integer(as_text(*data), spec.type, out);
  append_npy(*data, spec.type, spec.casts, out);
}

class TarParser final : public Parser {
 public:
  TarParser(Schema schema, std::vector<FieldSpec> fields)
      : Parser(std::move(schema)), fields_(std::move(fields)) {}

  void parse(std::span<const Bytes> records, Columns out, size_t& at) const override {
    std::vector<std::optional<Bytes>> found;
    for (at = 0; at < records.size(); ++at) {
      found.assign(fields_.size(), std::nullopt);
      const std::string key = locate(records[at], found);
      for (size_t i = 0; i < fields_.size(); ++i) {
        try {
          append(fields_[i], fields_[i].kind == FieldSpec::Kind::kKey ? as_bytes(key) : found[i],
                 out[i]);
        } catch (Error& error) {
          error.at(quote(key + "." + fields_[i].type.name));
          throw;
        }
      }
    }
  }

 private:
  // Gives the row's key.
  std::string locate(Bytes record, std::span<std::optional<Bytes>> found) const {
    std::string key;
    for (RecordTape tape(record); !tape.at_end();) {
      const std::optional<Member> member = read_member(tape);
      if (!member) throw CorruptData(kNotAsIndexed);
      const Bytes data = tape.take(member->size);
      if (data.size() < member->size) throw CorruptData(kNotAsIndexed);
      tape.skip(member->padding());
      const std::string field = member->field();
      if (field.empty() || member->kind != Member::Kind::kFile) continue;
      if (key.empty()) key = member->key();
      if (key != member->key()) throw CorruptData(kNotAsIndexed);
      for (size_t i = 0; i < fields_.size(); ++i) {
        if (fields_[i].type.name == field) found[i] = data;
      }
    }
    if (key.empty()) throw CorruptData(kNotAsIndexed);
    return key;
  }

  std::vector<FieldSpec> fields_;
};

}  // namespace

ParserPtr parser(std::vector<FieldSpec> fields) {
  Schema schema;
  for (const FieldSpec& field : fields) schema.push_back(field.type);
  return std::make_shared<TarParser>(std::move(schema), std::move(fields));
}

}  // namespace batchmill::tar
