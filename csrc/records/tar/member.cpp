#include "records/tar/member.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "base/error.h"

namespace batchmill::tar {
namespace {

using namespace std::string_view_literals;

struct Field {
  size_t offset;
  size_t size;
};
constexpr Field kName{0, 100};
constexpr Field kSize{124, 12};
constexpr Field kChecksum{148, 8};
constexpr Field kMagic{257, 6};
constexpr Field kPrefix{345, 155};
constexpr size_t kType = 156;

constexpr uint64_t kLargestExtension = 1 << 20;
constexpr uint64_t kLargestSize = uint64_t{1} << 62;

std::string_view until_zero(std::string_view text) { return text.substr(0, text.find('\0')); }
std::string_view text_of(Bytes block, Field field) {
  return as_text(block.subspan(field.offset, field.size));
}

std::optional<uint64_t> parse(std::string_view digits, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end() || value > kLargestSize) return std::nullopt;
  return value;
}

// Octal text, or from GNU tar a marked big-endian number.
std::optional<uint64_t> number_in(std::string_view field) {
  if (field[0] == '\x80') {
    uint64_t value = 0;
    for (const uint8_t byte : as_bytes(field.substr(1))) {
      if (value > kLargestSize >> 8) return std::nullopt;
      value = (value << 8) | byte;
    }
    return value;
  }
  field = until_zero(field);
  field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
  return field.empty() ? 0 : parse(field.substr(0, field.find(' ')), 8);
}

[[noreturn]] void throw_cut() { throw CorruptData("the archive is cut inside a header"); }
[[noreturn]] void throw_sparse() {
  throw Unsupported("a member is stored as a sparse file. Pack the archive again without --sparse");
}

// What the headers before a member say in place of its own.
struct Overrides {
  std::optional<std::string> name;
  std::optional<uint64_t> size;

  // Lines of "<length> <key>=<value>\n".
  void read_pax(std::string_view text) {
    while (!text.empty() && text[0] != '\0') {
      const size_t space = text.find(' ');
      const size_t equals = text.find('=');
      const uint64_t length = parse(text.substr(0, space), 10).value_or(0);
      if (length > text.size() || equals < space || length < 2 || equals > length - 2) {
        throw CorruptData("an extended header is damaged");
      }
      const std::string_view key = text.substr(space + 1, equals - space - 1);
      const std::string_view value = text.substr(equals + 1, length - equals - 2);
      if (key.starts_with("GNU.sparse.")) throw_sparse();
      if (key == "path") name = value;
      if (key == "size") {
        size = parse(value, 10);
        if (!size) throw CorruptData("an extended header gives no number as a size");
      }
      text.remove_prefix(length);
    }
  }
};

std::string name_in(Bytes header) {
  const std::string name(until_zero(text_of(header, kName)));
  const std::string prefix(until_zero(text_of(header, kPrefix)));
  return text_of(header, kMagic) == "ustar\0"sv && !prefix.empty() ? prefix + "/" + name : name;
}

}  // namespace

std::string_view Member::key() const {
  return std::string_view(name).substr(0, name.find('.', name.rfind('/') + 1));
}

std::string Member::field() const {
  const std::string_view own = key();
  const std::string_view top = std::string_view(name).substr(0, name.find('/'));
  // Hidden files have no key, and a name such as __meta__ is for facts about the shard.
  if (own.size() == name.size() || own.empty() || own.ends_with('/') ||
      (top.starts_with("__") && top.ends_with("__"))) {
    return {};
  }
  std::string field = name.substr(own.size() + 1);
  for (char& letter : field) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return field;
}

// Some old writers summed signed bytes.
bool is_header(Bytes block) {
  if (block.size() < kBlock) return false;
  const auto stored = number_in(text_of(block, kChecksum));
  const auto matches = [&](const auto* bytes) {
    const int own = std::reduce(bytes + kChecksum.offset, bytes + kType, 0);
    return stored == std::accumulate(bytes, bytes + kBlock, 0) - own + (kChecksum.size * ' ');
  };
  return matches(block.data()) || matches(reinterpret_cast<const int8_t*>(block.data()));
}

bool is_zeros(Bytes block) {
  return std::ranges::all_of(block, [](uint8_t byte) { return byte == 0; });
}

std::optional<Member> read_member(Tape& tape, bool after_end) {
  Overrides overrides;
  for (bool is_first = true;; is_first = false) {
    std::array<uint8_t, kBlock> header{};
    const bool is_whole = tape.copy(header.data(), kBlock);
    if (after_end && is_first && !(is_whole && (is_zeros(header) || is_header(header))) &&
        !text_of(header, kMagic).starts_with("ustar")) {
      return Member{.kind = Member::Kind::kForeign, .name = {}};
    }
    if (!is_whole) throw_cut();
    if (is_first && is_zeros(header)) return std::nullopt;
    const auto size = number_in(text_of(header, kSize));
    if (!is_header(header) || !size) throw CorruptData("a header's checksum or size is wrong");

    Member member{.name = {}, .size = *size};
    const char type = static_cast<char>(header[kType]);
    if (type == 'S') throw_sparse();
    if ("xXLK"sv.find(type) != std::string_view::npos) {
      if (member.size > kLargestExtension) throw CorruptData("an extended header has over 1 MiB");
      std::string text(member.size, '\0');
      if (!tape.copy(reinterpret_cast<uint8_t*>(text.data()), text.size()) ||
          !tape.skip(member.padding())) {
        throw_cut();
      }
      if (type == 'L') overrides.name = until_zero(text);
      if (type == 'x' || type == 'X') overrides.read_pax(text);
      continue;
    }
    member.name = overrides.name ? std::move(*overrides.name) : name_in(header);
    // Links, devices, folders and pipes have no data, whatever their size says.
    member.size = type >= '1' && type <= '6' ? 0 : overrides.size.value_or(member.size);
    if (type == '0' || type == '\0' || type == '7') member.kind = Member::Kind::kFile;
    if (type == '1' || type == '2') member.kind = Member::Kind::kLink;
    return member;
  }
}

}  // namespace batchmill::tar
