#include "images/orientation.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "codec/byte_reader.h"
#include "codec/decompress.h"

namespace batchmill::images {
namespace {

constexpr size_t kLongestText = 1 << 20;

std::string_view unmarked(std::string_view exif) {
  constexpr std::string_view kMark("Exif\0\0", 6);
  while (exif.starts_with(kMark)) exif.remove_prefix(kMark.size());
  return exif;
}

// Takes the text up to the next `end` off the front.
std::string_view take_until(std::string_view& text, char end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

std::optional<uint64_t> orientation_tag(std::string_view exif) {
  constexpr uint64_t kOrientationTag = 0x112;
  constexpr uint64_t kLongType = 4;
  if (exif.empty()) return std::nullopt;
  const auto number = [&](uint64_t offset, size_t size) {
    ByteReader reader(as_bytes(exif));
    reader.skip(offset);
    return exif.starts_with("MM") ? reader.big_endian(size) : reader.little_endian(size);
  };
  try {
    const uint64_t table = number(4, 4);
    for (uint64_t left = number(table, 2), entry = table + 2; left > 0; --left, entry += 12) {
      if (number(entry, 2) != kOrientationTag) continue;
      return number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    }
  } catch (const CorruptData&) {
    return std::nullopt;
  }
  return std::nullopt;
}

// Three lines of header, and then lines of hexadecimal digits.
std::string from_raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) take_until(text, '\n');
  std::string digits(text);
  std::erase(digits, '\n');
  std::string bytes;
  for (size_t at = 0; at + 2 <= digits.size(); at += 2) {
    uint8_t byte = 0;
    std::from_chars(digits.data() + at, digits.data() + at + 2, byte, 16);
    bytes.push_back(static_cast<char>(byte));
  }
  return bytes;
}

}  // namespace

void Orientation::add_exif(Bytes exif) { exif_ += unmarked(as_text(exif)); }

void Orientation::set_xmp(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  for (size_t at = xmp.find(kName); at != std::string_view::npos; at = xmp.find(kName, at + 1)) {
    const std::string_view rest = xmp.substr(at + kName.size());
    const size_t digit = rest.starts_with('>') ? 1 : 2;
    if (rest.size() <= digit || (digit == 2 && !rest.starts_with("=\""))) continue;
    in_xmp_ = rest[digit] - '0';
    return;
  }
}

void Orientation::add_png_text(std::string_view type, Bytes data) {
  std::string_view rest = as_text(data);
  const std::string_view keyword = take_until(rest, '\0');
  const bool is_xmp = keyword == "XML:com.adobe.xmp";
  if ((!is_xmp && keyword != "Raw profile type exif") || rest.size() < 2) return;
  const bool is_packed = type == "zTXt" || (type == "iTXt" && rest[0] != 0);
  if (type == "zTXt") rest.remove_prefix(1);
  if (type == "iTXt") {
    rest.remove_prefix(2);
    take_until(rest, '\0');  // The language, and the keyword in that.
    take_until(rest, '\0');
  }
  const std::string text =
      is_packed ? inflate_start(as_bytes(rest), kLongestText) : std::string(rest);
  if (is_xmp) {
    set_xmp(text);
  } else {
    raw_profile_ = from_raw_profile(text);
  }
}

int Orientation::value() const {
  const uint64_t found =
      orientation_tag(exif_.empty() ? unmarked(raw_profile_) : exif_).value_or(in_xmp_);
  return found >= 1 && found <= 8 ? static_cast<int>(found) : 1;
}

}  // namespace batchmill::images
