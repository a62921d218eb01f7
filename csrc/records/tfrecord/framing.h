#pragma once

#include <optional>

#include "records/framing.h"

namespace batchmill::tfrecord {

// TFRecord files, plain or compressed as a whole.
class TFRecordFraming final : public Framing {
 public:
  // With no `compression`, each file's is told by its content. A scan always checks the checksums
  // of the lengths; `verify` checks those of the data at every read.
  TFRecordFraming(std::optional<Compression> compression, bool verify)
      : compression_(compression), verify_(verify) {}

  IndexPtr scan(Scroll file, bool skip, const Stop& stop) const override;
  Margins margins() const override;
  void check(Bytes record) const override;

 private:
  std::optional<Compression> compression_;
  bool verify_;
};

// The two scans behind TFRecordFraming::scan.
IndexPtr scan_plain(Scroll file, bool skip, const Stop& stop);
IndexPtr scan_compressed(Scroll file, Compression compression, bool skip, const Stop& stop);

}  // namespace batchmill::tfrecord
