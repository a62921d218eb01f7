#pragma once

#include "sources/source.h"
#include "storage/file_list.h"

namespace batchmill {

// A row for each file of the list. The schema's columns are any of "data", which is read from
// `contents`, "path" and "label". The list's owner keeps the labels alive.
SourcePtr whole_files(FileList list, FilePtr contents, std::span<const int64_t> labels,
                      const Schema& schema);

}  // namespace batchmill
