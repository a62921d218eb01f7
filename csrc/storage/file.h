#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <span>
#include <string>

#include "storage/shared_mapping.h"
#include "storage/shelf.h"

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
  // An object in a bucket or on a web server, which is read through a Fetch. `shelf` may be null.
  File(std::string path, uint64_t size, std::shared_ptr<Shelf> shelf);
  virtual ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const std::string& path() const { return path_; }          // As the user gave it.
  const std::string& location() const { return location_; }  // Absolute.
  const Version& version() const { return version_; }
  uint64_t size() const { return version_.size; }
  uint64_t key() const { return key_; }
  bool remote() const { return remote_; }
  const Shelf* shelf() const { return shelf_.get(); }

  // Throws IoError if the file is gone, and CorruptData if it is another version by now. While the
  // file stays mapped, this takes no lock and makes no system call.
  SharedMapping map() const;

  // The same, but gives nothing where `read` is the better way: the file system cannot map it, or
  // another file would have to make way and it is wanted only `briefly`.
  SharedMapping try_map(bool briefly) const;

  // Brings what `map` will look at into the cache.
  void prefetch() const {
    if (const auto* const entry = entry_.load(std::memory_order_relaxed)) prefetch_object(*entry);
  }

  // Reads bytes that lie inside a local file, and none around them. Throws as `map` does.
  virtual void read(uint64_t offset, std::span<uint8_t> out) const;

  // Asks the system to read these bytes from disk, if they are on one. It waits only for long
  // stretches.
  virtual void read_ahead(uint64_t offset, uint64_t size) const;

  // Throws as `map` would if it had to open the file now.
  void check_location() const;

  // Throws if what was read from `mapping` may be wrong: CorruptData if the file was cut or written
  // to, and IoError if reading it failed. The next `map` then starts afresh.
  //
  // A cut is always seen. Seeing a write takes a stat(). Those are spaced so that they take at most
  // a twentieth of the time of a caller who checks `among` files, and of any thread's. `now` may
  // be a little old.
  void check(const SharedMapping& mapping, size_t among, int64_t now) const;

  // Unmaps the file once those who read it have finished. `map` maps it again.
  void release() const;

  // Sets how many files stay mapped, and gives the earlier limit.
  static size_t limit_mappings(size_t limit);

 protected:
  // Local bytes that a subclass reads, and that cannot be mapped.
  File(std::string path, uint64_t size);

 private:
  void read_in_huge_pages(uint64_t offset, uint64_t size) const;
  Version recognise(int descriptor) const;
  bool was_written_to(const SharedMapping& mapping) const;
  SharedMapping stop_keeping() const;

  std::string path_;
  std::string location_;
  Version version_;
  uint64_t key_;
  bool remote_ = false;
  std::shared_ptr<Shelf> shelf_;
  mutable std::atomic<bool> unmappable_{false};
  mutable std::atomic<bool> written_to_{false};  // Once renamed, it could not be asked again.

  // Guarded by Table::kMappings.
  mutable Version seen_;              // What `version_` was last found as.
  mutable bool may_be_copy_ = false;  // It was opened in another process, and not yet found here.
  mutable SharedMapping kept_;
  mutable std::list<const File*>::iterator place_;

  mutable std::atomic<SharedMapping::Entry*> entry_{nullptr};  // `kept_`'s, read without the lock.
};

using FilePtr = std::shared_ptr<File>;

// Bytes of a file that are read as they are.
struct Extent {
  const File* file;
  uint64_t offset;
  uint64_t size;
  uint64_t end() const { return offset + size; }
};

}  // namespace batchmill
