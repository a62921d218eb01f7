#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <string>

#include "storage/mapping.h"

namespace batchmill {

// One version of a file: the one that was there when this object was made. It is mapped on demand,
// and the process keeps a bounded number of files mapped. Safe to share between threads.
class File {
 public:
  struct Stamp {
    uint64_t size = 0;
    int64_t modified_ns = 0;
    bool operator==(const Stamp&) const = default;
  };

  // Throws IoError unless `path` is a regular file.
  explicit File(std::string path);
  // The version that another process saw at `location`.
  File(std::string path, std::string location, Stamp stamp);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const std::string& path() const { return path_; }          // As the user gave it.
  const std::string& location() const { return location_; }  // Absolute.
  Stamp stamp() const { return stamp_; }
  uint64_t size() const { return stamp_.size; }
  uint64_t key() const { return key_; }

  // Throws IoError if the file is gone, and CorruptData if it is another version by now.
  std::shared_ptr<const Mapping> map() const;

  // Throws CorruptData if the file was cut or written to, so that what was read from `mapping`
  // may be wrong. A cut is always seen. Seeing a write takes a stat(), which is left out while
  // it would cost over a twentieth of the time of a caller who checks `among` files.
  void check(const Mapping& mapping, size_t among) const;

  // Unmaps the file once those who read it have finished. `map` maps it again.
  void release() const;

  // Sets how many files stay mapped, and gives the earlier limit.
  static size_t limit_mappings(size_t limit);

 private:
  [[noreturn]] void throw_changed() const;

  std::string path_;
  std::string location_;
  Stamp stamp_;
  uint64_t key_;
  mutable std::atomic<uint64_t> inode_{0};
  mutable std::atomic<int64_t> next_stat_ns_{0};
  mutable std::atomic<bool> written_to_{false};
  // Guarded by Table::kMappings.
  mutable std::shared_ptr<const Mapping> mapping_;
  mutable std::list<const File*>::iterator place_;
};

using FilePtr = std::shared_ptr<File>;

}  // namespace batchmill
