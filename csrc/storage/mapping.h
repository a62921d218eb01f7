#pragma once

#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "base/error.h"

namespace batchmill {

// The file system does not map this file, as with FUSE under direct I/O.
class Unmappable : public IoError {
  using IoError::IoError;
};

// A read-only view of a whole file, followed by kSlack readable bytes. It holds no descriptor and
// is safe to share between threads.
//
// If the file shrinks, reading the lost part gives zeros instead of SIGBUS. So whoever read from a
// mapping asks `intact` afterwards, before trusting what was read. That takes bus_guard::install.
class Mapping {
 public:
  Mapping(int descriptor, uint64_t size, const std::string& path);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  Bytes bytes() const { return {data_, size_}; }
  bool intact() const;
  void prefetch_for_intact() const { __builtin_prefetch(data_ + sentinel_offset_); }

  // Where the file is now, even if it was renamed. Empty if the system does not say.
  std::string current_path() const;

  // Asks the system to start reading these bytes from disk.
  void read_ahead(uint64_t offset, uint64_t size) const;

 private:
  uint8_t* data_ = nullptr;
  uint64_t size_;
  uint64_t reserved_;
  size_t watch_ = 0;
  // A cut inside the last page raises no signal, but it does clear that page's last nonzero byte.
  uint64_t sentinel_offset_ = 0;
  uint8_t sentinel_ = 0;
};

}  // namespace batchmill
