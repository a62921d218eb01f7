#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "storage/file.h"

namespace batchmill {

// Very many small files, at a few bytes each, as if they lay end to end. Immutable.
struct FileList {
  Bytes paths;                       // End to end, as the user gave them.
  std::span<const uint64_t> ends;    // Of each path, after a 0.
  std::span<const uint64_t> bounds;  // The offset of each file, and then the total size.
  std::span<const int64_t> times;  // When each was modified, or none if that is not to be checked.
  std::string name;                // Of them all.
  std::string folder;              // Where relative paths start.
  std::shared_ptr<void> owner;     // Of all those spans.

  uint64_t size() const { return bounds.size() - 1; }
  std::string_view path(uint64_t file) const {
    return as_text(paths.subspan(ends[file], ends[file + 1] - ends[file]));
  }
};

// The list's local files as one. Each read opens those that it touches, so none stays open or
// mapped.
FilePtr joined(FileList list);

}  // namespace batchmill
