#include "records/example/parser.h"

#include <set>

#include "base/error.h"
#include "records/example/decode.h"

namespace batchmill::example {
namespace {

Schema schema_of(const std::vector<FeatureSpec>& specs) {
  Schema schema;
  for (const FeatureSpec& spec : specs) schema.push_back(spec.type);
  return schema;
}

KeyTable keys_of(const std::vector<FeatureSpec>& specs, bool is_list) {
  std::vector<std::pair<std::string, uint32_t>> keys;
  for (uint32_t i = 0; i < specs.size(); ++i) {
    if (specs[i].is_list == is_list) keys.emplace_back(specs[i].type.name, i);
  }
  return KeyTable(std::move(keys));
}

// Tells a mistyped key from a feature that is only sometimes there.
std::string list_keys(Bytes record) {
  constexpr size_t kMost = 30;
  std::set<std::string> keys;
  Scratch scratch;
  for_each_entry(record, scratch, [&](bool is_list, Entry entry) {
    if (keys.size() < kMost)
      keys.insert(quote(as_text(entry.key)) + (is_list ? " (a Sequence)" : ""));
  });
  std::string text;
  for (const std::string& key : keys) text += (text.empty() ? "" : ", ") + key;
  return message(" The record has ", keys.empty() ? "no features" : text,
                 keys.size() == kMost ? ", ..." : ".");
}

}  // namespace

ExampleParser::ExampleParser(std::vector<FeatureSpec> specs, Advice advice, bool all_features)
    : Parser(schema_of(specs)),
      specs_(std::move(specs)),
      advice_(std::move(advice)),
      all_features_(all_features),
      keys_{keys_of(specs_, false), keys_of(specs_, true)} {}

void ExampleParser::parse(std::span<const Bytes> records, Columns out, size_t& at) const {
  Scratch scratch;
  const size_t rows = records.size();
  std::vector<Bytes> found(specs_.size() * rows);  // Column by column.
  for (size_t row = 0; row < rows; ++row) {
    at = row;
    for_each_entry(records[row], scratch,
                   [&](bool is_list, Entry entry) __attribute__((always_inline)) {
                     const uint32_t column = keys_[is_list ? 1 : 0].find(entry.key);
                     if (column != KeyTable::kAbsent) {
                       found[(column * rows) + row] = entry.value;
                     } else if (all_features_) {
                       refuse_unknown(is_list, entry, scratch);
                     }
                   });
  }
  for (size_t column = 0; column < specs_.size(); ++column) {
    try {
      Decoder(specs_[column], out[column], scratch)
          .append_rows(std::span(found).subspan(column * rows, rows), at);
    } catch (const Misfit& misfit) {
      refuse(specs_[column], misfit, records[at]);
    } catch (CorruptData& error) {
      error.at(quote(specs_[column].type.name));
      throw;
    }
  }
}

// A feature that has no kind holds nothing, so nothing is lost with it.
void ExampleParser::refuse_unknown(bool is_list, Entry entry, Scratch& scratch) const {
  const auto refuse_typed = [&](Bytes feature) {
    const Kind kind = read_feature(feature, scratch).kind;
    if (kind == Kind::kNone) return;
    const std::string_view key = as_text(entry.key);
    throw SchemaMismatch(message("the record has a feature ", quote(key), " that ",
                                 advice_.schema_name(key), " lacks. ",
                                 advice_.read_as_var_len(key, name_of(kind), is_list)));
  };
  if (is_list) {
    for_each_member(entry.value, refuse_typed);
  } else {
    refuse_typed(entry.value);
  }
}

void ExampleParser::refuse(const FeatureSpec& spec, const Misfit& misfit, Bytes record) const {
  const std::string& key = spec.type.name;
  throw SchemaMismatch(message(quote(key), " ", misfit.found, ", but ", advice_.schema_name(key),
                               " expects ", misfit.expected, ".",
                               misfit.found == "is missing" ? list_keys(record) : "", " ",
                               advice_.read_as_var_len(key, misfit.cure, spec.is_list)));
}

}  // namespace batchmill::example
