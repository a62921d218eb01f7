#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "base/scroll.h"

namespace batchmill {

enum class Compression : uint8_t { kNone, kGzip, kZlib, kZstd };

// The wrapper whose header `file` starts with. Uncompressed data can look like one by chance.
Compression sniff_compression(Bytes file);

// A place from which decoding can start: the start of a member or frame, by default the first, or a
// place between two deflate blocks. It is stored in index files as it is.
struct AccessPoint {
  static constexpr uint32_t kMemberStart = 8;
  // From here up, `bits` says that only a decoder which has come this far can go on, and how many
  // bits more the size of its window has. `in` is then a little early.
  static constexpr uint32_t kInsideFrame = 16;

  uint64_t in = 0;               // The first whole byte of the next block in the file.
  uint64_t out = 0;              // How many decoded bytes come before.
  uint32_t bits = kMemberStart;  // Or how many bits of the block lie in the byte before `in`.
  uint32_t window_size = 0;      // How many of those bytes the next blocks may refer to.

  bool is_inside_frame() const { return bits >= kInsideFrame; }
  uint64_t decoder_bytes() const { return uint64_t{1} << std::min(bits - kInsideFrame, 31U); }
};

using InflateHistory = std::array<uint8_t, size_t{32} << 10>;

// Decodes a compressed file of any number of members or frames. Used by one thread at a time.
class DecodingStream {
 public:
  virtual ~DecodingStream() = default;
  DecodingStream(const DecodingStream&) = delete;
  DecodingStream& operator=(const DecodingStream&) = delete;

  // Decodes some bytes into `out`, which is not empty, and gives their number: 0 only at the proper
  // end of the file. Throws CorruptData for a cut or damage once all bytes before it were given.
  // With `by_block` it stops wherever decoding could start.
  virtual size_t read(std::span<uint8_t> out, bool by_block) = 0;
  // Whether decoding could start where the last `read` stopped.
  virtual bool at_point() const = 0;
  // Of that place. Where it is not `at_point`, only zstd can say.
  virtual AccessPoint point(InflateHistory& window) = 0;

  uint64_t decoded() const { return decoded_; }
  // Whether what `read` throws is that the file ends early, so that all it gave was sound.
  bool is_cut() const { return is_cut_; }
  // Goes on in another view of the same file.
  void read_from(Scroll file) { file_ = std::move(file); }
  // Throws CorruptData if the file ends first.
  void read_all(std::span<uint8_t> out);

 protected:
  DecodingStream(Scroll file, const AccessPoint& from);
  void note_cut();

  Scroll file_;
  uint64_t consumed_;
  uint64_t decoded_;
  std::string failure_;

 private:
  bool is_cut_ = false;
};

std::unique_ptr<DecodingStream> open_stream(Scroll file, Compression compression,
                                            const AccessPoint& from = {},
                                            const uint8_t* window = nullptr);

}  // namespace batchmill
