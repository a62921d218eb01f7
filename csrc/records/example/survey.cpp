#include "records/example/survey.h"

#include <algorithm>

#include "base/error.h"

namespace batchmill::example {
namespace {

void note(Survey::Seen& seen, Feature feature, uint64_t number) {
  const uint64_t count = count_values(feature);
  seen.fewest = std::min(seen.fewest, count);
  seen.most = std::max(seen.most, count);
  if (feature.kind != Kind::kNone) seen.first_record.try_emplace(feature.kind, number);
}

// Other messages often parse as an Example that has only unknown fields, or junk for keys.
bool looks_foreign(Bytes record, const Entries& entries) {
  const auto is_junk = [](const auto& entry) {
    const std::string_view key = entry.first.first;
    return key.empty() || std::any_of(key.begin(), key.end(), [](uint8_t c) { return c < 0x20; });
  };
  constexpr size_t kTwoEmptyMaps = 4;
  return entries.empty() ? record.size() > kTwoEmptyMaps
                         : std::any_of(entries.begin(), entries.end(), is_junk);
}

}  // namespace

Entries entries_of(Bytes record, Scratch& scratch) {
  Entries entries;
  for_each_entry(record, scratch, [&](bool is_list, Entry entry) {
    entries[{as_text(entry.key), is_list}] = entry.value;
  });
  return entries;
}

void survey_entries(Survey& survey, const Entries& entries, uint64_t number) {
  Scratch scratch;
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

void for_each_record(const RecordFile& file, Rows records, const Stop& stop,
                     const std::function<void(Bytes, uint64_t)>& visit) {
  Inputs inputs([&] { stop.throw_if_requested(); });
  inputs.run([&] {
    Needs needs(Needs::Detail::kExtents);
    for (const Range range : file.file().remote() ? records : Rows()) file.needs(range, needs);
    inputs.fetch(needs);
    for (const Range range : records) {
      for (uint64_t number = range.first; number < range.end(); ++number) {
        stop.throw_if_requested();
        if (inputs.crowded()) inputs.release();
        visit(file.bytes(number, file.index().span(number), inputs), number);
      }
    }
  });
}

Survey survey(const RecordFile& file, const Framing& framing, Rows records, const Stop& stop) {
  Survey survey;
  for_each_record(file, records, stop, [&](Bytes record, uint64_t number) {
    bool framed = false;
    try {
      framing.check(record);
      framed = true;
      Scratch scratch;
      const Entries entries = entries_of(record, scratch);
      survey.foreign = survey.foreign || looks_foreign(record, entries);
      survey_entries(survey, entries, number);
    } catch (const CorruptData& error) {
      survey.foreign = survey.foreign || framed;
      if (!survey.first_error) survey.first_error = file.locate(number) + ": " + error.what();
    }
  });
  return survey;
}

}  // namespace batchmill::example
