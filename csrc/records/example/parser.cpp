#include "records/example/parser.h"

#include <memory>
#include <set>

#include "base/error.h"
#include "records/example/decode.h"
#include "records/example/prediction.h"
#include "records/example/usual.h"

namespace batchmill::example {
namespace {

Schema schema_of(const std::vector<FeatureSpec>& specs) {
  Schema schema;
  for (const FeatureSpec& spec : specs) schema.push_back(spec.type);
  for (const FeatureSpec& spec : specs) {
    const Scalar scalar = spec.count ? Scalar::kBool : Scalar::kInt64;
    if (spec.has_companion) schema.push_back({spec.type.name, scalar, {}, 0, false, ""});
  }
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
    const char* const note = entry.value.empty() ? " (with no kind)" : "";
    if (keys.size() == kMost) return;
    keys.insert(quote(as_text(entry.key)) + (is_list ? " (a Sequence)" : note));
  });
  std::string text;
  for (const std::string& key : keys) text += (text.empty() ? "" : ", ") + key;
  return message(" The record has ", keys.empty() ? "no features" : text,
                 keys.size() == kMost ? ", ..." : ".");
}

}  // namespace

ExampleParser::ExampleParser(std::vector<FeatureSpec> specs, AdviserPtr adviser, bool all_features)
    : Parser(schema_of(specs)),
      specs_(std::move(specs)),
      adviser_(std::move(adviser)),
      all_features_(all_features),
      keys_{keys_of(specs_, false), keys_of(specs_, true)} {}

void ExampleParser::parse(std::span<const Bytes> records, Columns out, size_t& at) const {
  Scratch scratch;
  const size_t rows = records.size();
  // Column by column. A power of two between them would put a record's all in one cache set.
  const size_t stride = rows | 1;
  // The last is for the features that are passed over.
  std::vector<Bytes> found((specs_.size() + 1) * stride);
  for (at = locate_alike(records, found.data(), stride); at < rows; ++at) {
    if (locate_usual(records[at], &found[at], stride)) continue;
    for_each_entry(records[at], scratch, [&](bool is_list, Entry entry) {
      const uint32_t column = keys_[is_list ? 1 : 0].find(entry.key.data(), entry.key.size());
      if (column != KeyTable::kAbsent) {
        found[(column * stride) + at] = entry.value;
      } else if (all_features_) {
        refuse_unknown(records[at], is_list, entry, scratch);
      }
    });
  }
  for (size_t column = 0, extra = specs_.size(); column < specs_.size(); ++column) {
    const FeatureSpec& spec = specs_[column];
    Buffer* const companion = spec.has_companion ? &out[extra++].values : nullptr;
    const auto messages = std::span(found).subspan(column * stride, rows);
    try {
      Decoder(spec, out[column], scratch, spec.count ? nullptr : companion)
          .append_rows(messages, at);
      for (size_t row = 0; spec.count && companion != nullptr && row < rows; ++row) {
        companion->push(read_feature(messages[row], scratch).kind != Kind::kNone);
      }
    } catch (const Misfit& misfit) {
      refuse(spec, misfit, records[at]);
    } catch (CorruptData& error) {
      error.at(quote(spec.type.name));
      throw;
    }
  }
}

// Takes the records for as long as they are laid out like the first, and gives their number.
size_t ExampleParser::locate_alike(std::span<const Bytes> records, Bytes* found,
                                   size_t stride) const {
  constexpr size_t kFewestRecords = 8;
  constexpr size_t kLongestValue = 64;  // Longer ones soon pass 128 bytes.
  Prediction prediction;
  const auto expect = [&](bool is_list, const uint8_t* key, size_t key_size,
                          const uint8_t* /*value*/, size_t value_size) {
    const uint32_t column = keys_[0].find(key, key_size);
    return !is_list && value_size <= kLongestValue &&
           (column != KeyTable::kAbsent || !all_features_) &&
           prediction.expect(key, key_size, std::min<size_t>(column, specs_.size()) * stride);
  };
  if (records.size() < kFewestRecords || !usual::for_each_entry(records[0], expect)) return 0;
  size_t count = 0;
  while (count < records.size() && prediction.locate(records[count], found + count)) ++count;
  return count;
}

bool ExampleParser::locate_usual(Bytes record, Bytes* found, size_t stride) const {
  return usual::for_each_entry(
      record, [this, found, stride](bool is_list, const uint8_t* key, size_t key_size,
                                    const uint8_t* value, size_t value_size) {
        const uint32_t column = keys_[is_list ? 1 : 0].find(key, key_size);
        if (column == KeyTable::kAbsent) return !all_features_;
        std::construct_at(found + (column * stride), value, value_size);
        return true;
      });
}

// A feature that has no kind holds nothing, so nothing is lost with it.
void ExampleParser::refuse_unknown(Bytes record, bool is_list, Entry entry,
                                   Scratch& scratch) const {
  const auto refuse_typed = [&](Bytes feature) {
    if (read_feature(feature, scratch).kind == Kind::kNone) return;
    const std::string_view key = as_text(entry.key);
    throw SchemaMismatch(message("the record has a feature ", quote(key), " that ",
                                 adviser_->schema_name(key), " lacks. ",
                                 adviser_->advise(key, record)));
  };
  if (is_list) {
    for_each_member(entry.value, refuse_typed);
  } else {
    refuse_typed(entry.value);
  }
}

void ExampleParser::refuse(const FeatureSpec& spec, const Misfit& misfit, Bytes record) const {
  const std::string& key = spec.type.name;
  throw SchemaMismatch(message(quote(key), " ", misfit.found, ", but ", adviser_->schema_name(key),
                               " expects ", misfit.expected, ".",
                               misfit.found == "is missing" ? list_keys(record) : "", " ",
                               adviser_->advise(key, record)));
}

}  // namespace batchmill::example
