#pragma once

#include <string>
#include <vector>

#include "sources/source.h"
#include "tables/conversion.h"
#include "tables/output.h"
#include "tables/pieces.h"

namespace batchmill::tables {

struct TableFile {
  std::string path;
  uint64_t rows = 0;
};

// An output, and the leaf that it is made of in some files that store it alike.
struct TableColumn {
  Output output;
  Leaf leaf;
  Conversion conversion;
  bool may_fail;                  // Whether sound data could have a row that cannot be read.
  std::vector<PiecesPtr> pieces;  // For each file. None, if they lack the leaf.
};

SourcePtr table_source(std::vector<TableFile> files, std::vector<TableColumn> columns);

}  // namespace batchmill::tables
