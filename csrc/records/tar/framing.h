#pragma once

#include "records/framing.h"

namespace batchmill::tar {

// Tar archives, plain or gzipped, as WebDataset reads them. A record is all the members that follow
// one another under one key, with their headers, which the parser checks at every read.
//
// An index's findings are the names of the fields that occur, and these, which no field can be.
inline constexpr std::string_view kHasLinks = "/links";
inline constexpr std::string_view kHasKeysApart = "/apart";
// Alone, and before each field that no row lacks. A published index may have neither.
inline constexpr std::string_view kInEveryRow = "/always ";

FramingPtr framing();

}  // namespace batchmill::tar
