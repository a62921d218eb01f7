#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "storage/mapping.h"

namespace batchmill {

// One remote object's file in a disk cache: a checksum for each grain of the object, where zero
// means none; the object's bytes in their own order, with holes; and a mark. Readers lock no file,
// and believe only checksums. Whatever fails counts as a miss. Safe to share between threads.
//
// Offsets are multiples of kGrain, and so are ends but the object's.
class Shelf {
  struct Mapped;

 public:
  static constexpr uint64_t kGrain = 64 << 10;
  using Stretches = std::vector<std::pair<uint64_t, uint64_t>>;  // Offsets and sizes.

  // Bytes that the file's table claims to have. They stay valid while this lives.
  class Hit {
   public:
    Hit() = default;
    explicit operator bool() const { return mapped_ != nullptr; }
    Bytes bytes() const;
    // Compares the grains that were not compared since the file was last written to, and deletes
    // a damaged file.
    bool verify() const;
    // Whoever read its bytes asks this afterwards: see Mapping.
    const Mapping& mapping() const;

   private:
    friend class Shelf;
    std::shared_ptr<Mapped> mapped_;
    int64_t modified_ns_ = 0;
    uint64_t offset_ = 0;
    uint64_t size_ = 0;
  };

  // `salt` differs between objects, so that one's file is not taken for another's.
  Shelf(std::string path, uint64_t size, uint32_t salt);
  ~Shelf();
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;

  // Until this is set, `find` finds nothing, so that the client sees every byte that is read.
  std::atomic<bool> is_direct = false;

  Hit find(uint64_t offset, uint64_t size) const;
  void read_ahead(uint64_t offset, uint64_t size) const;

  // Copies what it has, and gives the rest.
  Stretches take(uint64_t offset, std::span<uint8_t> out) const;
  Stretches gaps(uint64_t offset, uint64_t size) const;

  // Writers take turns. These give whether they succeeded.
  bool exists() const;
  bool create() const;
  bool put(uint64_t offset, Bytes data) const;
  uint64_t empty_bytes() const;  // What `create` takes on disk.

  // Sets the file's access time, by which the cache evicts.
  void touch() const;

 private:
  // Where things are in the file.
  struct Places {
    std::string path;
    uint64_t size;
    uint32_t salt;

    uint64_t data() const;
    uint64_t end() const;
    uint32_t checksum(uint64_t offset, Bytes grain) const;
  };

  std::vector<uint32_t> entries(uint64_t offset, uint64_t size) const;

  Places places_;
  mutable std::atomic<int64_t> touched_ns_ = 0;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<Mapped> latest_;
  mutable std::shared_ptr<Mapped> kept_;  // The same, unless too many shelves keep theirs.
};

}  // namespace batchmill
