#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/key_map.h"
#include "sources/block.h"
#include "sources/needs.h"
#include "storage/fetches.h"

namespace batchmill {

// What getting blocks and extents ready has cost.
struct LoadCounts {
  uint64_t blocks = 0;
  uint64_t bytes = 0;
  int64_t ns = 0;
  FetchCounts fetched;

  void operator+=(const LoadCounts& more) {
    blocks += more.blocks;
    bytes += more.bytes;
    ns += more.ns;
    fetched += more.fetched;
  }
};

// The extents and decoded blocks that one task reads, from any storage. Used by one thread.
//
// The bytes it gives are followed by kSlack readable ones, and stay valid until `release`. Those of
// a file can turn to zeros at any moment, so never trust a second read to agree with the first.
class Inputs {
 public:
  using Decoded = KeyMap<const Buffer*>;

  // Nothing is ready beforehand.
  Inputs() = default;
  explicit Inputs(std::function<void()> heed) : heed(std::move(heed)) {}

  // Adds what the engine has made ready, which must outlive this.
  void use(const Decoded& decoded) { decoded_.push_back(&decoded); }
  void use(const Fetches& fetched) {
    if (fetched.lost()) {
      prepared = false;
    } else if (!fetched.all().empty()) {
      fetched_.push_back(&fetched);
    }
  }

  // The extent must lie inside its file. If it is remote and not yet fetched, this waits for it.
  Bytes bytes(Extent extent) {
    const Bytes* const mapped = held_.find(extent.file->key());
    return mapped != nullptr ? mapped->subspan(extent.offset, extent.size) : load(extent);
  }

  // Decodes it on the spot if the engine has not.
  Bytes block(Block block) {
    if (const Buffer* const found = ready(block)) return found->bytes();
    const Bytes* const held = held_.find(block.key());
    return held != nullptr ? *held : hold_block(block);
  }

  // Null unless the engine has decoded it.
  const Buffer* ready(Block block) const {
    for (const Decoded* table : decoded_) {
      if (const auto* const found = table->find(block.key())) return *found;
    }
    return nullptr;
  }

  // Whether it holds a mapping of the file, and so all of its bytes. `maps` first tries to.
  bool has_mapped(const File& file) const { return held_.find(file.key()) != nullptr; }
  bool maps(const File& file) { return has_mapped(file) || hold_mapping(file, false); }

  // The bytes of a remote extent, if they are at hand.
  std::optional<Bytes> fetched(Extent extent) const;

  // Fetches all at once what is remote and not at hand, and waits for it. It stays at hand until
  // `forget_fetched`. Gives the size.
  uint64_t fetch(const Needs& needs);
  void forget_fetched();

  // Whether it is decoded already.
  bool has(Block block) const;

  // Starts the fetches and waits for them all.
  void wait_for(const Fetches& fetches);

  // Called before a block is decoded on the spot, and during a wait. It may throw, to end the task.
  std::function<void()> heed;

  // Whether the engine has made ready all that the task needs.
  bool prepared = false;

  // Whether the task runs on the thread that wants its rows, and so may run Python.
  bool on_caller = false;

  // Calls piece(0) to piece(count - 1), which must not throw, on any threads, and waits for them.
  using Spread = std::function<void(size_t count, const std::function<void(size_t)>& piece)>;
  Spread spread;

  // Runs fill(number, inputs) for each piece, on several threads if it can `spread` them. Each has
  // inputs of its own, which see what is ready in these. The first piece's error wins.
  void in_pieces(size_t count, const std::function<void(size_t, Inputs&)>& fill);

  // Whether it holds so much that the source should finish the rows it has located, and `release`.
  bool crowded() const { return files_.size() >= 1024 || buffer_bytes_ >= (size_t{16} << 20); }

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

  // Of what was decoded and fetched on the spot.
  const LoadCounts& counts() const { return counts_; }

 private:
  void check_fetched() const;
  Bytes load(Extent extent);
  Bytes read(Extent extent);
  bool hold_mapping(const File& file, bool briefly);
  Bytes hold_block(Block block);
  Bytes hold(std::shared_ptr<const Buffer> buffer);

  std::vector<const Decoded*> decoded_;
  std::vector<const Fetches*> fetched_;
  std::vector<Fetches> own_;
  KeyMap<Bytes> held_;
  std::vector<std::pair<const File*, SharedMapping>> files_;
  std::vector<std::shared_ptr<const Buffer>> buffers_;
  size_t buffer_bytes_ = 0;
  Extent last_read_{};
  Bytes last_bytes_;
  LoadCounts counts_;
};

}  // namespace batchmill
