#include "records/example/adviser.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "records/example/decode.h"
#include "records/example/survey.h"

namespace batchmill::example {
namespace {

constexpr uint64_t kMostRecords = 200'000;
constexpr uint64_t kMostBytes = uint64_t{64} << 20;

// As Python code. `quote` alone would cut a long key.
std::string literal(std::string_view key) {
  std::string text;
  for (const char c : key) {
    const std::string quoted = quote({&c, 1});
    text += quoted.substr(1, quoted.size() - 2);
  }
  return '"' + text + '"';
}

std::vector<Kind> kinds_of(const Survey& survey, const std::string& key, bool is_list) {
  std::vector<Kind> kinds;
  if (const auto seen = survey.features.find({key, is_list}); seen != survey.features.end()) {
    for (const auto& [kind, record] : seen->second.first_record) kinds.push_back(kind);
  }
  return kinds;
}

std::string var_len(Kind kind, bool is_list) {
  const std::string step = message("bm.VarLen(", quote(name_of(kind)), ")");
  return is_list ? message("bm.Sequence(", step, ")") : step;
}

// A spec that reads every value of a feature, or else why there is none.
struct Cure {
  std::string spelling;
  std::string obstacle;
};

// `unless_typed` is the kind for a feature that never has one.
Cure cure_for(const Survey& survey, const std::string& key, Kind unless_typed) {
  const std::vector<Kind> plain = kinds_of(survey, key, false);
  const std::vector<Kind> listed = kinds_of(survey, key, true);
  if (!plain.empty() && !listed.empty()) {
    return {"", message("is both a context feature and a feature list: choose ",
                        var_len(plain[0], false), " or ", var_len(listed[0], true))};
  }
  const std::vector<Kind>& kinds = listed.empty() ? plain : listed;
  if (kinds.size() > 1) {
    return {"", message("holds both ", name_of(kinds[0]), " and ", name_of(kinds[1]),
                        ", and a column has one type")};
  }
  if (kinds.size() == 1) return {var_len(kinds[0], !listed.empty()), ""};
  for (const bool is_list : {false, true}) {
    if (survey.features.contains({key, is_list})) return {var_len(unless_typed, is_list), ""};
  }
  return {"", "is in no record: check its name, or give it a default"};
}

}  // namespace

struct Adviser::Findings {
  Survey survey;
  std::set<std::string> misfits;
  std::string limit;  // Says so if some records were not looked at.
};

Adviser::Adviser(std::vector<Asked> features, bool all_features,
                 std::vector<std::shared_ptr<RecordFile>> files, FramingPtr framing)
    : features_(std::move(features)),
      all_features_(all_features),
      files_(std::move(files)),
      framing_(std::move(framing)) {
  for (Asked& feature : features_) feature.spec.pad.clear();  // It only costs time in a trial.
}

Adviser::~Adviser() { const std::unique_ptr<const Findings> owned(findings_); }

std::string Adviser::advise(std::string_view key, Bytes record) const {
  Findings found = findings();
  examine(record, found);

  std::vector<std::pair<std::string, Cure>> cures;
  std::set<std::string> named;
  for (const auto& [spec, spelling, inferred] : features_) {
    const std::string& name = spec.type.name;
    const bool misplaced = !kinds_of(found.survey, name, !spec.is_list).empty() &&
                           (all_features_ || kinds_of(found.survey, name, spec.is_list).empty());
    const bool fits = !misplaced && !found.misfits.contains(name);
    cures.emplace_back(name, fits ? Cure{spelling, ""} : cure_for(found.survey, name, spec.kind));
    named.insert(name);
  }
  for (const auto& [place, seen] : found.survey.features) {
    if (all_features_ && !seen.first_record.empty() && named.insert(place.first).second) {
      cures.emplace_back(place.first, cure_for(found.survey, place.first, Kind::kNone));
    }
  }

  std::string text = found.limit;
  std::string specs;
  for (const auto& [name, cure] : cures) {
    if (cure.obstacle.empty()) {
      specs += message(specs.empty() ? "" : ", ", literal(name), ": ", cure.spelling);
    } else if (name == key) {
      return message(found.limit, quote(name), " ", cure.obstacle);
    } else {
      text += message("What follows leaves out ", quote(name), ", which ", cure.obstacle, ". ");
    }
  }
  return message(text, "Read it with features={", specs, "}");
}

std::string Adviser::schema_name(std::string_view key) const {
  const bool given = std::any_of(features_.begin(), features_.end(), [&](const Asked& feature) {
    return feature.spec.type.name == key && !feature.inferred;
  });
  return given ? "the schema" : "the schema (inferred from a sample)";
}

const Adviser::Findings& Adviser::findings() const {
  if (findings_ == nullptr) {
    auto found = std::make_unique<Findings>();
    examine_files(*found);
    const Findings* none = nullptr;
    if (findings_.compare_exchange_strong(none, found.get())) return *found.release();
  }
  return *findings_;
}

void Adviser::examine_files(Findings& found) const {
  uint64_t records = 0;
  uint64_t bytes = 0;
  for (const auto& file : files_) {
    uint64_t count = 0;
    for (; count < file->index().size() && records < kMostRecords && bytes < kMostBytes; ++count) {
      bytes += file->typical_size(count);
      ++records;
    }
    const Range first{0, count};
    try {
      for_each_record(*file, {&first, 1}, Stop(), [&](Bytes record, uint64_t /*number*/) {
        try {
          framing_->check(record);
        } catch (const CorruptData&) {
          return;
        }
        examine(record, found);
      });
    } catch (const std::exception&) {
      continue;  // A file that is gone or changed must not hide the error that is being explained.
    }
    if (count < file->index().size()) {
      found.limit = message("Of the other records, only the first ", records, " were looked at. ");
      return;
    }
  }
}

void Adviser::examine(Bytes record, Findings& found) const {
  try {
    Scratch scratch;
    const Entries entries = entries_of(record, scratch);
    survey_entries(found.survey, entries, 0);
    for (const Asked& feature : features_) {
      const FeatureSpec& spec = feature.spec;
      if (found.misfits.contains(spec.type.name)) continue;
      const auto entry = entries.find({spec.type.name, spec.is_list});
      const Bytes value = entry == entries.end() ? Bytes() : entry->second;
      try {
        Column column;
        size_t at = 0;
        Decoder(spec, column, scratch).append_rows({&value, 1}, at);
      } catch (const Misfit&) {
        found.misfits.insert(spec.type.name);
      }
    }
  } catch (const CorruptData&) {
    return;  // No spec mends damage, which is reported when its batch is read.
  }
}

}  // namespace batchmill::example
