#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/scroll.h"

namespace batchmill {

enum class Compression : uint8_t { kNone, kGzip, kZlib };

// The wrapper whose header `file` starts with. Uncompressed data can look like one by chance.
Compression sniff_compression(Bytes file);

// A place from which decoding can start: the start of a member, by default the first, or a place
// between two deflate blocks. It is stored in index files as it is.
struct AccessPoint {
  static constexpr uint32_t kMemberStart = 8;

  uint64_t in = 0;               // The first whole byte of the next block in the file.
  uint64_t out = 0;              // How many decoded bytes come before.
  uint32_t bits = kMemberStart;  // Or how many bits of the block lie in the byte before `in`.
  uint32_t window_size = 0;      // How many of those bytes the next blocks may refer to.
};

using InflateHistory = std::array<uint8_t, size_t{32} << 10>;

// Decodes a GZIP or ZLIB file of any number of members. Used by one thread.
class InflateStream {
 public:
  InflateStream(Scroll file, Compression compression, const AccessPoint& from = {},
                const uint8_t* window = nullptr);
  ~InflateStream();
  InflateStream(const InflateStream&) = delete;
  InflateStream& operator=(const InflateStream&) = delete;

  // Decodes some bytes into `out`, which is not empty, and gives their number: 0 only at the proper
  // end of the file. Throws CorruptData for a cut or damage once all bytes before it were given.
  // With `by_block` it stops at the end of each deflate block.
  size_t read(std::span<uint8_t> out, bool by_block = false);

  // Whether the last `read` stopped at a place that `point` can describe.
  bool at_point() const;
  AccessPoint point(InflateHistory& window);

  uint64_t decoded() const { return decoded_; }

 private:
  struct Stream;  // Keeps zlib-ng's header and its macros from all who include this one.

  size_t inflate(std::span<uint8_t> out, int32_t flush);
  void next_member();

  Scroll file_;
  Compression compression_;
  std::unique_ptr<Stream> stream_;
  uint64_t consumed_;
  uint64_t decoded_;
  bool raw_;  // The member was entered in the middle, so its trailer cannot be checked.
  bool ended_ = false;
  bool at_member_start_ = false;
  std::string failure_;
};

}  // namespace batchmill
