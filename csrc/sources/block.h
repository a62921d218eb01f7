#pragma once

#include <cstdint>
#include <vector>

#include "base/key_map.h"
#include "memory/buffer.h"
#include "storage/file.h"

namespace batchmill {

class Inputs;

// Numbered blocks that must be decoded before they are read: the chunks of an HDF5 dataset, or the
// stretches of a gzip file between access points. Immutable, and safe to share between threads.
class BlockStore {
 public:
  explicit BlockStore(uint64_t count) : first_key_(unique_keys(count)), count_(count) {}
  virtual ~BlockStore();
  BlockStore(const BlockStore&) = delete;
  BlockStore& operator=(const BlockStore&) = delete;

  uint64_t key(uint64_t index) const { return first_key_ + index; }

  virtual uint64_t decoded_size(uint64_t index) const = 0;

  // Appends the extents that `decode` is expected to read.
  virtual void add_stored(uint64_t index, std::vector<Extent>& extents) const = 0;

  // Appends the keys of blocks that `decode` reads, and that are named before it in the needs.
  virtual void add_helpers(uint64_t /*index*/, std::vector<uint64_t>& /*keys*/) const {}

  // Gives about decoded_size(index) bytes, or throws an Error that names the file and the place.
  virtual Buffer decode(uint64_t index, Inputs& inputs) const = 0;

 private:
  uint64_t first_key_;
  uint64_t count_;
};

// Valid while the source that owns the store lives.
struct Block {
  const BlockStore* store;
  uint64_t index;

  uint64_t key() const { return store->key(index); }
  uint64_t size() const { return store->decoded_size(index); }
  void add_stored(std::vector<Extent>& extents) const { store->add_stored(index, extents); }
};

}  // namespace batchmill
