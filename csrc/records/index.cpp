#include "records/index.h"

#include <atomic>

#include "base/error.h"
#include "codec/crc32c.h"

namespace batchmill {
namespace {

constexpr std::string_view kGapsNote = "\t/gaps";

// Raise the digit when the image changes. Files with another are rebuilt.
constexpr std::array<char, 8> kMagic{'b', 'm', 'i', 'n', 'd', 'e', 'x', '2'};

struct Header {
  std::array<char, 8> magic;
  uint32_t crc;  // Of all that follows it.
  uint32_t compression;
  uint64_t records;
  uint64_t blocks;
  uint64_t notes_size;
  uint64_t unused;  // Keeps spans from straddling cache lines.
};

constexpr size_t kCheckedFrom = offsetof(Header, compression);

// Unlike data files, a mapped index is never unmapped, since its file may be deleted at any time.
constexpr uint64_t kMapFrom = 256 << 10;
constexpr int kMostMapped = 4096;
std::atomic<int> mapped_indexes{0};

std::shared_ptr<const Mapping> counted(SharedMapping mapping) {
  ++mapped_indexes;
  const Mapping* const address = &*mapping.entry()->mapping;
  return {address, [kept = std::move(mapping)](const Mapping* /*unowned*/) { --mapped_indexes; }};
}

bool checksum_matches(Bytes image) {
  return image.size() >= sizeof(Header) &&
         load<Header>(image.data()).crc == crc32c(image.subspan(kCheckedFrom));
}

}  // namespace

IndexPtr RecordIndex::load(const FilePtr& cached, std::string_view key) {
  auto mapping = cached->map();
  cached->release();
  if (!as_text(mapping->bytes()).ends_with(key)) return nullptr;
  const Bytes image = mapping->bytes().first(cached->size() - key.size());
  if (image.size() < kMapFrom || mapped_indexes >= kMostMapped) {
    Buffer copy;
    copy.append(image);
    return from_image(std::move(copy));
  }
  RecordIndex index;
  index.cache_path_ = cached->path();
  index.mapping_ = counted(std::move(mapping));
  if (!checksum_matches(image) || !index.adopt(image)) return nullptr;
  return std::make_shared<RecordIndex>(std::move(index));
}

IndexPtr RecordIndex::from_image(Buffer image) {
  RecordIndex index;
  index.owned_ = std::move(image);
  if (!checksum_matches(index.owned_.bytes()) || !index.adopt(index.owned_.bytes())) return nullptr;
  return std::make_shared<RecordIndex>(std::move(index));
}

bool RecordIndex::adopt(Bytes image) {
  const auto header = batchmill::load<Header>(image.data());
  Bytes rest = image.subspan(sizeof(Header));
  const size_t per_block =
      sizeof(IndexBlock) + window_bytes(static_cast<Compression>(header.compression));
  if (header.magic != kMagic || header.compression > static_cast<uint32_t>(Compression::kZstd) ||
      header.records > rest.size() / sizeof(Span) || header.blocks > rest.size() / per_block ||
      header.notes_size !=
          rest.size() - (header.records * sizeof(Span)) - (header.blocks * per_block) ||
      header.notes_size > rest.size()) {
    return false;
  }
  image_ = image;
  size_ = header.records;
  compression_ = static_cast<Compression>(header.compression);
  spans_ = reinterpret_cast<const Span*>(rest.data());
  rest = rest.subspan(size_ * sizeof(Span));

  for (uint64_t i = 0; i < header.blocks; ++i, rest = rest.subspan(sizeof(IndexBlock))) {
    const auto block = batchmill::load<IndexBlock>(rest.data());
    const bool in_order =
        i == 0 ? block.first_record == 0 : block.first_record > blocks_.back().first_record;
    if (!in_order || block.first_record >= size_) return false;
    blocks_.push_back(block);
  }
  if (blocks_.empty() == (compression_ != Compression::kNone && size_ > 0)) return false;
  windows_ = rest.data();

  for (auto notes = as_text(rest.last(header.notes_size)); !notes.empty();) {
    const size_t end = std::min(notes.find('\n'), notes.size() - 1);
    notes_.emplace_back(notes.substr(0, end));
    notes.remove_prefix(end + 1);
  }
  return true;
}

std::vector<std::string> RecordIndex::damage() const {
  std::vector<std::string> found = notes_;
  std::erase_if(found, [](const std::string& note) { return note.starts_with('\t'); });
  return found;
}

std::optional<std::vector<uint64_t>> RecordIndex::gaps() const {
  const auto note =
      std::ranges::find_if(notes_, [](const auto& n) { return n.starts_with(kGapsNote); });
  // Records of one size can only have lost their end.
  const bool may_have_gaps = (tables_ || !image_.empty()) && !damage().empty();
  if (note == notes_.end() && may_have_gaps) return std::nullopt;
  std::vector<uint64_t> gaps;
  std::istringstream numbers(note == notes_.end() ? "" : note->substr(kGapsNote.size()));
  for (uint64_t gap = 0; numbers >> gap && gap < size_;) gaps.push_back(gap);
  std::ranges::sort(gaps);
  return gaps;
}

std::vector<std::string> RecordIndex::findings() const {
  std::vector<std::string> found;
  for (const std::string& note : notes_) {
    if (note.starts_with('\t')) found.push_back(note.substr(1));
  }
  return found;
}

void RecordIndex::check() const {
  if (mapping_ && !mapping_->intact()) {
    throw CorruptData(cache_path_ +
                      ": this cached index was cut while in use. Open the source again");
  }
}

IndexBuilder::IndexBuilder(Compression compression) : compression_(compression) {
  image_.push(Header{});
}

void IndexBuilder::refuse(Span span) const {
  throw Unsupported(message("record ", size_, " at offset ", span.offset, " has ", span.size,
                            " bytes, and the limit is 2 GiB. Write it as several records"));
}

void IndexBuilder::start_block(const AccessPoint& start, const InflateHistory& window) {
  blocks_.push(IndexBlock{size_, start});
  windows_.append(Bytes(window).first(window_bytes(compression_)));
}

void IndexBuilder::note_damage(const std::string& place_and_cause) {
  note_gap();
  add_note(place_and_cause);
}

IndexPtr IndexBuilder::finish() && {
  if (offered_notes_ > kMostNotes) {
    note_damage(message(offered_notes_ - kMostNotes, " more damaged places are not listed"));
  }
  if (!gaps_.empty()) {
    std::string line(kGapsNote);
    for (const uint64_t gap : gaps_) line += ' ' + std::to_string(gap);
    add_note(line);
  }
  const uint64_t blocks = blocks_.size() / sizeof(IndexBlock);
  image_.absorb(std::move(blocks_));
  image_.absorb(std::move(windows_));
  image_.append(as_bytes(notes_));
  image_.shrink_to_fit();
  store(image_.data(),
        Header{kMagic, 0, static_cast<uint32_t>(compression_), size_, blocks, notes_.size(), 0});
  store(image_.data() + offsetof(Header, crc), crc32c(image_.bytes().subspan(kCheckedFrom)));
  RecordIndex index;
  index.built_ = std::move(image_);
  index.adopt(index.built_.bytes());
  return std::make_shared<RecordIndex>(std::move(index));
}

}  // namespace batchmill
