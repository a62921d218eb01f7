#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/stop.h"
#include "records/example/messages.h"
#include "records/record_file.h"

namespace batchmill::example {

// What a sample of records holds: the facts from which Python infers a schema.
struct Survey {
  struct Seen {
    uint64_t records = 0;  // That have the feature, or the feature list.
    // The fewest and most values in a feature or a step. A step with no kind has none.
    uint64_t fewest = UINT64_MAX;
    uint64_t most = 0;
    std::map<Kind, uint64_t> first_record;  // With each kind.
  };

  uint64_t records = 0;  // That could be read.
  // Some record has content, but none that looks like a feature.
  bool foreign = false;
  std::optional<std::string> first_error;
  std::map<std::pair<std::string, bool>, Seen> features;  // By key, and whether it is a list.
};

// A record's features and feature lists, by key and by whether it is a list.
using Entries = std::map<std::pair<std::string_view, bool>, Bytes>;

Entries entries_of(Bytes record, Scratch& scratch);
void survey_entries(Survey& survey, const Entries& entries, uint64_t number);

// Calls visit(record, number) for each of these records, whose frames it does not check.
void for_each_record(const RecordFile& file, Rows records, const Stop& stop,
                     const std::function<void(Bytes, uint64_t)>& visit);

// A damaged record is passed over, to be reported when its batch is read.
Survey survey(const RecordFile& file, const Framing& framing, Rows records, const Stop& stop);

}  // namespace batchmill::example
