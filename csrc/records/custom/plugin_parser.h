#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "batchmill.h"
#include "records/parser.h"

namespace batchmill {

// A column that a plug-in writes: of depth 2 at most.
struct PluginColumn {
  ColumnType type;
  std::optional<uint64_t> lists;  // How many inner lists each row has, if that is fixed.
};

// Runs a parser written against batchmill.h, and checks every row that it writes. `selected` says
// which of its columns to deliver, in which order. The plug-in's code and context must outlive it.
// Throws Unsupported for another interface version.
ParserPtr plugin_parser(const bm_parser& plugin, std::vector<PluginColumn> columns,
                        const std::vector<size_t>& selected);

}  // namespace batchmill
