#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/key_map.h"
#include "sources/block.h"
#include "storage/file.h"

namespace batchmill {

struct DecodeCounts {
  uint64_t blocks = 0;
  uint64_t bytes = 0;
  int64_t ns = 0;

  void operator+=(const DecodeCounts& more) {
    blocks += more.blocks;
    bytes += more.bytes;
    ns += more.ns;
  }
};

// The mapped files and decoded blocks that one task reads. Used by one thread.
//
// The bytes it gives are followed by kSlack readable ones, and stay valid until `release`. Those of
// a file can turn to zeros at any moment, so never trust a second read to agree with the first.
class Inputs {
 public:
  using Decoded = KeyMap<const Buffer*>;

  // Nothing is decoded beforehand.
  Inputs();
  // The tables must outlive this. `prepared` says that they hold every block the task needs.
  Inputs(std::vector<const Decoded*> decoded, bool prepared);

  Bytes file(const File& file) {
    const Bytes* const held = held_.find(file.key());
    return held != nullptr ? *held : hold_file(file);
  }

  // Decodes it on the spot if the engine has not.
  Bytes block(Block block) {
    const uint64_t key = block.key();
    for (const Decoded* table : decoded_) {
      if (const auto* const found = table->find(key)) return (*found)->bytes();
    }
    const Bytes* const held = held_.find(key);
    return held != nullptr ? *held : hold_block(block);
  }

  // Called before a block is decoded on the spot. It may throw, to end a long read.
  std::function<void()> heed;

  bool prepared() const { return prepared_; }

  // Whether it holds so much that the source should finish the rows it has located, and `release`.
  bool crowded() const { return files_.size() >= 1024 || block_bytes_ >= (size_t{16} << 20); }

  // Lets go of files and blocks. Throws if a file changed or failed while it was read.
  void release();

  // Runs `task` and releases. If a file changed, that is the error, whatever the task made of it.
  template <typename Task>
  void run(const Task& task) {
    try {
      task();
    } catch (...) {
      release();
      throw;
    }
    release();
  }

  // Of the blocks decoded on the spot.
  const DecodeCounts& counts() const { return counts_; }

 private:
  Bytes hold_file(const File& file);
  Bytes hold_block(Block block);

  std::vector<const Decoded*> decoded_;
  bool prepared_;
  KeyMap<Bytes> held_;
  std::vector<std::pair<const File*, SharedMapping>> files_;
  std::vector<std::shared_ptr<const Buffer>> blocks_;
  size_t block_bytes_ = 0;
  DecodeCounts counts_;
};

}  // namespace batchmill
