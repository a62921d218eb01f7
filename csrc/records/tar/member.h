// The members of a tar archive: ustar, pax, GNU and the original format.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"

namespace batchmill::tar {

inline constexpr uint64_t kBlock = 512;

// Bytes that are read once, forwards. `copy` and `skip` give false if they run out.
class Tape {
 public:
  virtual ~Tape() = default;
  virtual uint64_t position() const = 0;
  virtual bool at_end() = 0;
  virtual bool copy(uint8_t* to, uint64_t size) = 0;
  virtual bool skip(uint64_t size) = 0;
};

struct Member {
  enum class Kind : uint8_t { kFile, kLink, kOther, kForeign };

  Kind kind = Kind::kOther;
  std::string name;
  uint64_t size = 0;  // Of the data that follows, without its padding.

  uint64_t padding() const { return (kBlock - (size % kBlock)) % kBlock; }

  // As WebDataset splits a name: at the first dot of its last part. The field is in lower case, and
  // empty if the member belongs to no row.
  std::string_view key() const;
  std::string field() const;
};

bool is_header(Bytes block);
bool is_zeros(Bytes block);

// Reads up to the member's data. Gives nothing after reading a block of zeros. Throws CorruptData.
// `after_end` gives a block that is nothing like a header as a kForeign member.
std::optional<Member> read_member(Tape& tape, bool after_end = false);

}  // namespace batchmill::tar
