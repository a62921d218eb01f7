#pragma once

#include <cstdint>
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

// A damaged record is passed over, to be reported when its batch is read.
Survey survey(const RecordFile& file, const Framing& framing, Rows records, const Stop& stop);

}  // namespace batchmill::example
