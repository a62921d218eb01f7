#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <string>

#include "storage/shared_mapping.h"

namespace batchmill {

// One version of a file: the one that was there when this object was made. It is mapped on demand,
// and the process keeps a bounded number of files mapped. Safe to share between threads.
//
// A file with another inode counts as that version if its size, time and sample are the same,
// because bucket mounts renumber their files.
class File {
 public:
  // Throws IoError unless `path` is a regular file that can be read.
  explicit File(std::string path);
  // The version that another process saw at `location`, perhaps `on_other_host`. What is there may
  // be a copy, with a time of its own.
  File(std::string path, std::string location, Version version, bool on_other_host);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const std::string& path() const { return path_; }          // As the user gave it.
  const std::string& location() const { return location_; }  // Absolute.
  const Version& version() const { return version_; }
  uint64_t size() const { return version_.size; }
  uint64_t key() const { return key_; }

  // Throws IoError if the file is gone, and CorruptData if it is another version by now. While the
  // file stays mapped, this takes no lock and makes no system call.
  SharedMapping map() const;

  // Throws as `map` would if it had to open the file now.
  void check_location() const;

  // Throws if what was read from `mapping` may be wrong: CorruptData if the file was cut or written
  // to, and IoError if reading it failed. The next `map` then starts afresh.
  //
  // A cut is always seen. Seeing a write takes a stat(). Those are spaced so that they take at most
  // a twentieth of the time of a caller who checks `among` files.
  void check(const SharedMapping& mapping, size_t among) const;

  // Unmaps the file once those who read it have finished. `map` maps it again.
  void release() const;

  // Sets how many files stay mapped, and gives the earlier limit.
  static size_t limit_mappings(size_t limit);

 private:
  Version recognise(int descriptor) const;
  bool was_written_to(const SharedMapping& mapping) const;
  SharedMapping stop_keeping() const;
  [[noreturn]] void throw_changed() const;

  std::string path_;
  std::string location_;
  Version version_;
  uint64_t key_;

  // Guarded by Table::kMappings.
  mutable Version seen_;              // What `version_` was last found as.
  mutable bool may_be_copy_ = false;  // It was opened in another process, and not yet found here.
  mutable SharedMapping kept_;
  mutable std::list<const File*>::iterator place_;

  mutable std::atomic<SharedMapping::Entry*> entry_{nullptr};  // `kept_`'s, read without the lock.
};

using FilePtr = std::shared_ptr<File>;

}  // namespace batchmill
