#include "sources/inputs.h"

#include "base/clock.h"
#include "sources/recent_blocks.h"
#include "storage/bus_guard.h"

namespace batchmill {

Inputs::Inputs() : Inputs({}, false) {}

Inputs::Inputs(std::vector<const Decoded*> decoded, bool prepared)
    : decoded_(std::move(decoded)), prepared_(prepared) {}

void Inputs::release() {
  held_ = {};
  blocks_.clear();
  block_bytes_ = 0;
  const auto files = std::exchange(files_, {});
  for (const auto& [file, mapping] : files) file->check(mapping, files.size());
}

Bytes Inputs::hold_file(const File& file) {
  if (files_.empty()) bus_guard::install_if_due();
  const Bytes bytes = files_.emplace_back(&file, file.map()).second->bytes();
  held_[file.key()] = bytes;
  return bytes;
}

Bytes Inputs::hold_block(Block block) {
  auto decoded = recent_blocks::find(block.key());
  if (!decoded) {
    if (heed) heed();
    // The file is checked before other readers can find the block.
    const int64_t start = now_ns();
    Inputs own;
    own.run([&] { decoded = std::make_shared<Buffer>(block.store->decode(block.index, own)); });
    counts_ += {1, decoded->size(), now_ns() - start};
    recent_blocks::remember(block.key(), decoded);
  }
  block_bytes_ += decoded->size();
  const Bytes bytes = blocks_.emplace_back(std::move(decoded))->bytes();
  held_[block.key()] = bytes;
  return bytes;
}

}  // namespace batchmill
