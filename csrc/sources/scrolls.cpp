#include "sources/scrolls.h"

#include <algorithm>
#include <deque>

namespace batchmill {
namespace {

class LocalWalk {
 public:
  LocalWalk(const File& file, Inputs& inputs) : file_(file), inputs_(inputs) {}

  Scroll::Stretch operator()(uint64_t offset, uint64_t least) {
    // A page fault reads far around its page, so a header between large records is read by itself.
    const bool peeks = offset >= end_ + kLongJump && least <= kPeek;
    const bool maps = !peeks && inputs_.maps(file_);
    const uint64_t usual = maps ? kMappedStep : kReadStep;
    const uint64_t size = std::min(peeks ? kPeek : std::max(least, usual), file_.size() - offset);
    end_ = offset + size;
    if (maps) return {offset, inputs_.bytes({&file_, offset, size}), nullptr};
    const auto buffer = std::make_shared<Buffer>(size);
    file_.read(offset, {buffer->data(), size});
    return {offset, buffer->bytes(), buffer};
  }

 private:
  static constexpr uint64_t kLongJump = 64 << 10;
  static constexpr uint64_t kPeek = 64;
  static constexpr uint64_t kMappedStep = 32 << 10;
  static constexpr uint64_t kReadStep = 1 << 20;

  const File& file_;
  Inputs& inputs_;
  uint64_t end_ = 0;
};

class RemoteWalk {
 public:
  RemoteWalk(const File& file, Inputs& inputs) : file_(file), inputs_(inputs) {}

  Scroll::Stretch operator()(uint64_t offset, uint64_t least) {
    FetchPtr piece = piece_at(offset);
    if (offset + least <= piece->end() && piece->mapping() == nullptr) {
      return {piece->offset(), piece->bytes(), piece};
    }
    // Bytes of a disk cache are copied, so that they cannot be lost after they were checked.
    least = std::max(least, std::min(kCopied, piece->end() - offset));
    const auto joined = std::make_shared<Buffer>();
    joined->reserve(least);
    for (uint64_t at = offset; at < offset + least; at = piece->end()) {
      piece = piece_at(at);
      const Bytes rest = piece->bytes().subspan(at - piece->offset());
      joined->append(rest.first(std::min(rest.size(), offset + least - at)));
      if (piece->mapping() != nullptr && !piece->mapping()->intact()) throw CacheCut();
    }
    return {offset, joined->bytes(), joined};
  }

 private:
  static constexpr uint64_t kPiece = 2 << 20;  // A multiple of any grain.
  static constexpr size_t kPiecesAhead = 6;
  static constexpr uint64_t kCopied = 256 << 10;

  // The piece before it stays, since a walk looks at a header and then at its whole frame.
  FetchPtr piece_at(uint64_t offset) {
    if (!pieces_.empty() && offset < pieces_.front()->offset()) pieces_.clear();
    while (!pieces_.empty() && pieces_.front()->end() + kPiece <= offset) pieces_.pop_front();
    uint64_t next = pieces_.empty() ? offset - (offset % kPiece) : pieces_.back()->end();
    for (; pieces_.size() < kPiecesAhead && next < file_.size(); next += kPiece) {
      const Extent extent{&file_, next, std::min(kPiece, file_.size() - next)};
      pieces_.emplace_back(std::make_shared<Fetch>(extent))->start([] {});
    }
    const FetchPtr& piece = pieces_[(offset - pieces_.front()->offset()) / kPiece];
    piece->wait(inputs_.heed);
    return piece;
  }

  const File& file_;
  Inputs& inputs_;
  std::deque<FetchPtr> pieces_;
};

// Copies of a scroll share its walk.
template <typename Walk>
Scroll walked(const File& file, Inputs& inputs) {
  const auto walk = std::make_shared<Walk>(file, inputs);
  return {file.size(), [walk](uint64_t offset, uint64_t least) { return (*walk)(offset, least); }};
}

}  // namespace

Scroll scroll_through(const File& file, Inputs& inputs) {
  return file.remote() ? walked<RemoteWalk>(file, inputs) : walked<LocalWalk>(file, inputs);
}

Scroll scroll_within(Extent expected, Inputs& inputs) {
  constexpr uint64_t kBeyond = 256 << 10;
  const File& file = *expected.file;
  return {file.size(), [expected, &file, &inputs](uint64_t offset, uint64_t least) {
            const uint64_t end = offset + least;
            const uint64_t wanted = end <= expected.end() ? expected.end() : end + kBeyond;
            const uint64_t size = std::min(wanted, file.size()) - offset;
            return Scroll::Stretch{offset, inputs.bytes({&file, offset, size}), nullptr};
          }};
}

}  // namespace batchmill
