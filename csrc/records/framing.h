#pragma once

#include <cstdint>
#include <memory>

#include "base/scroll.h"
#include "base/stop.h"
#include "records/index.h"

namespace batchmill {

// How a format delimits its records. Immutable, and safe to share between threads. Its errors say
// where in the file; the caller adds the path.
class Framing {
 public:
  // How many bytes around each record belong to its frame.
  struct Margins {
    uint64_t before = 0;
    uint64_t after = 0;
  };

  virtual ~Framing() = default;

  // Finds every record. Damage is CorruptData, or with `skip` is left out and noted in the index.
  virtual IndexPtr scan(Scroll file, bool skip, const Stop& stop) const = 0;

  virtual Margins margins() const { return {}; }

  // Throws CorruptData if the frame around a record, whose margins can be read, is not right. A
  // framing with a margin before its records must see here that an index is another file's.
  virtual void check(Bytes /*record*/) const {}
};

inline constexpr const char* kNotAsIndexed =
    "the record's length is no longer what it was when the file was indexed. If the file was "
    "replaced, `touch` it, write again any index that lies beside it, and open the source again";

using FramingPtr = std::shared_ptr<Framing>;

}  // namespace batchmill
