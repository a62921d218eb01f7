#pragma once

#include <memory>
#include <vector>

#include "records/framing.h"
#include "records/parser.h"
#include "records/record_file.h"
#include "sources/source.h"

namespace batchmill {

using RecordFilePtr = std::shared_ptr<RecordFile>;

// The records of some files, parsed. The framing rechecks each record as it is read.
class RecordSource final : public Source {
 public:
  // Sources with the same `reading` and columns could swap their framings and parsers.
  RecordSource(std::vector<RecordFilePtr> files, FramingPtr framing, ParserPtr parser,
               std::string reading = {});

  Layout layout() const override;
  void needs(Rows rows, Needs& needs) const override;
  void fill(Request request, Inputs& inputs, Columns out) const override;
  std::string locate(uint64_t row) const override;
  SourcePtr joined(std::span<const SourcePtr> parts) const override;

 private:
  struct Wanted {
    const RecordFile* file;
    uint64_t record;
    const uint8_t* loaded_span;
    Span span;
  };

  void fill_in_order(Rows rows, Inputs& inputs, Columns out) const;
  void parse(std::span<const Wanted> wanted, std::span<const Bytes> records, Columns out) const;

  std::vector<RecordFilePtr> files_;
  std::vector<uint64_t> bounds_{0};
  FramingPtr framing_;
  ParserPtr parser_;
  std::string reading_;
};

}  // namespace batchmill
