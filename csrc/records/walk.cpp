#include "records/walk.h"

#include <cstring>

namespace batchmill {
namespace {

// It looks a little way at a time, since a file may have none of one of the two characters.
size_t line_end(std::string_view text) {
  for (size_t at = 0, step = 256; at < text.size();
       at += step, step = std::min<size_t>(2 * step, 1 << 14)) {
    const std::string_view piece = text.substr(at, step);
    const size_t feed = piece.find('\n');
    const size_t end = std::min(feed, piece.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return at + end;
  }
  return std::string_view::npos;
}

}  // namespace

Walk::Walk(Scroll file, Compression compression, Framing::Margins margins, const Stop& stop)
    : margins_(margins), data_(file) {
  if (compression == Compression::kNone) return;
  scan_.emplace(std::move(file), compression, stop);
  data_ = {Scroll::kUnknownSize,
           [this](uint64_t offset, uint64_t least) { return decode(offset, least); }};
}

Scroll::Stretch Walk::decode(uint64_t offset, uint64_t least) {
  InflatingScan& scan = scan_.value();
  const uint64_t kept = scan.position() - std::min(scan.position(), offset);
  if (kept > 0) std::memmove(held_.data(), held_.bytes().last(kept).data(), kept);
  held_.truncate(kept);
  try {
    const auto keep = [&](Bytes part) { held_.append(part); };
    if (!failure_ && scan.consume(offset + kept - scan.position(), [](Bytes /*part*/) {}) &&
        scan.consume(least - kept, keep)) {
      scan.consume(scan.ready(), keep);
    }
  } catch (const CorruptData& error) {
    failure_ = error;
  }
  held_.reserve(0);
  return {scan.position() - held_.size(), held_.bytes(), nullptr};
}

void Walk::add(Span span) {
  if (!scan_) return plain_.add(span);
  scan_->start_frame(span.offset - margins_.before);
  scan_->add(span);
  scan_->start_frame(span.offset + span.size);
}

IndexPtr Walk::finish(bool skip) && {
  if (!failure_) return std::move(index()).finish();
  failure_->at(message("record ", index().size()));
  if (!skip) throw CorruptData(*failure_);
  const bool is_cut = scan_.value().is_cut();
  IndexBuilder& kept = is_cut ? index() : plain_;
  kept.note_damage(
      message(failure_->what(), is_cut ? " (the rest of" : " (all of", " the file left out)"));
  return std::move(kept).finish();
}

IndexPtr WalkedFraming::scan(Scroll file, bool skip, const Stop& stop) const {
  const Compression found = decompresses_ ? sniff_compression(file.at(0, 4)) : Compression::kNone;
  // Text may well start as zlib does.
  Walk walk(std::move(file), found == Compression::kZlib ? Compression::kNone : found, margins(),
            stop);
  try {
    find(walk, skip, stop);
  } catch (const CorruptData&) {
    if (!walk.is_broken_at(UINT64_MAX)) throw;
  }
  return std::move(walk).finish(skip);
}

Lines::Lines(Scroll& data, uint64_t offset, uint64_t longest)
    : data_(data), offset_(offset), longest_(longest) {
  if (const auto start = as_text(data.at(offset, 2)); start == "\xff\xfe" || start == "\xfe\xff") {
    throw Unsupported("it is UTF-16 or UTF-32 text. Convert it to UTF-8, with iconv for example");
  }
}

std::optional<std::string_view> Lines::next() {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  while (!data_.from(offset_, 1).empty()) {
    std::string_view line = text_until(data_, offset_, longest_, line_end);
    const uint64_t end = offset_ + line.size();
    // A view is followed by what ended it, or by slack.
    const char ending = end < data_.size() ? *line.end() : '\n';
    const bool is_second_half =
        std::exchange(after_return_, ending == '\r') && line.empty() && ending == '\n';
    number_ += is_second_half ? 0 : 1;
    offset_ = end + 1;
    // Files that were joined with cat have one in the middle.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    span_ = {end - line.size(), line.size()};
    if (line.find_first_not_of(" \t\f\v\x1a") != std::string_view::npos) return line;
  }
  return std::nullopt;
}

}  // namespace batchmill
