#include "records/example/survey.h"

#include <algorithm>

#include "base/error.h"

namespace batchmill::example {
namespace {

using Key = std::pair<std::string_view, bool>;

void note(Survey::Seen& seen, Feature feature, uint64_t number) {
  const uint64_t count = count_values(feature);
  seen.fewest = std::min(seen.fewest, count);
  seen.most = std::max(seen.most, count);
  if (feature.kind != Kind::kNone) seen.first_record.try_emplace(feature.kind, number);
}

// Other messages often parse as an Example that has only unknown fields, or junk for keys.
bool looks_foreign(Bytes record, const std::map<Key, Bytes>& entries) {
  const auto is_junk = [](const auto& entry) {
    const std::string_view key = entry.first.first;
    return key.empty() || std::any_of(key.begin(), key.end(), [](uint8_t c) { return c < 0x20; });
  };
  constexpr size_t kTwoEmptyMaps = 4;
  return entries.empty() ? record.size() > kTwoEmptyMaps
                         : std::any_of(entries.begin(), entries.end(), is_junk);
}

void survey_record(Survey& survey, Bytes record, uint64_t number) {
  Scratch scratch;
  std::map<Key, Bytes> entries;
  for_each_entry(record, scratch, [&](bool is_list, Entry entry) {
    entries[{as_text(entry.key), is_list}] = entry.value;
  });
  survey.foreign = survey.foreign || looks_foreign(record, entries);
  for (const auto& [key, value] : entries) {
    Survey::Seen& seen = survey.features[{std::string(key.first), key.second}];
    if (key.second) {
      for_each_member(value, [&](Bytes step) { note(seen, read_feature(step, scratch), number); });
      ++seen.records;
    } else if (const Feature feature = read_feature(value, scratch); feature.kind != Kind::kNone) {
      note(seen, feature, number);
      ++seen.records;
    }
  }
  ++survey.records;
}

}  // namespace

Survey survey(const RecordFile& file, const Framing& framing, Rows records, const Stop& stop) {
  Survey survey;
  Inputs inputs;
  const auto visit = [&](uint64_t number) {
    stop.throw_if_requested();
    if (inputs.crowded()) inputs.release();
    const Bytes record = file.bytes(number, file.index().span(number), inputs);
    bool framed = false;
    try {
      framing.check(record);
      framed = true;
      survey_record(survey, record, number);
    } catch (const CorruptData& error) {
      survey.foreign = survey.foreign || framed;
      if (!survey.first_error) survey.first_error = file.locate(number) + ": " + error.what();
    }
  };
  inputs.run([&] {
    for (const Range range : records) {
      for (uint64_t number = range.first; number < range.end(); ++number) visit(number);
    }
  });
  return survey;
}

}  // namespace batchmill::example
