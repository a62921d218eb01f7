#include "tables/parquet/page.h"

#include "codec/decompress.h"
#include "tables/parquet/thrift.h"

namespace batchmill::tables::parquet {
namespace {

Encoding encoding_in(Thrift& value) {
  return static_cast<Encoding>(std::min<uint64_t>(value.count(), 255));
}

// Hadoop puts sizes before its blocks, and other writers used the same number for a bare one.
void decode_hadoop_lz4(Bytes in, std::span<uint8_t> out) {
  try {
    ByteReader reader(in);
    for (std::span rest = out; !rest.empty();) {
      const uint64_t size = reader.big_endian(4);
      if (size > rest.size()) throw CorruptData("");
      decode_lz4(reader.take(reader.big_endian(4)), rest.first(size));
      rest = rest.subspan(size);
    }
  } catch (const CorruptData&) {
    decode_lz4(in, out);
  }
}

// The most that one stored byte can stand for.
uint64_t best_ratio(Codec codec) {
  if (codec == Codec::kBrotli) return uint64_t{1} << 22;
  return codec == Codec::kZstd ? 32768 : 1032;
}

void decompress(Codec codec, Bytes in, uint64_t size, Buffer& memory) {
  if (size == 0) return;
  if (codec == Codec::kNone ? size != in.size() : size / best_ratio(codec) > in.size()) {
    throw CorruptData(
        message("its ", in.size(), " bytes cannot hold the ", size, " that it declares"));
  }
  const std::span out(memory.extend(size), size);
  switch (codec) {
    case Codec::kNone:
      std::ranges::copy(in, out.begin());
      return;
    case Codec::kSnappy:
      return decode_snappy(in, out);
    case Codec::kGzip:
      return inflate_members(in, out);
    case Codec::kBrotli:
      return decode_brotli(in, out);
    case Codec::kHadoopLz4:
      return decode_hadoop_lz4(in, out);
    case Codec::kZstd:
      return decode_zstd(in, out);
    case Codec::kLz4:
      return decode_lz4(in, out);
    default:
      throw Unsupported(
          "it is compressed with LZO or a codec that is unknown. Write it again with zstd");
  }
}

}  // namespace

PageHeader::PageHeader(ByteReader& bytes) {
  Thrift(bytes).fields([&](int64_t id, Thrift& value) {
    if (id == 1) kind = static_cast<Kind>(std::min<uint64_t>(value.count(), 255));
    if (id == 2) decoded_size = value.count();
    if (id == 3) size = value.count();
    if (id == 4) crc = static_cast<uint32_t>(value.number());
    if (id != 5 && id != 7 && id != 8) return;
    value.fields([&](int64_t inner, Thrift& detail) {
      if (inner == 1) values = detail.count();
      if (inner == (id == 8 ? 4 : 2)) encoding = encoding_in(detail);
      if (id == 5 && inner == 3) definition_encoding = encoding_in(detail);
      if (id == 8 && inner == 3) rows = detail.count();
      if (id == 8 && inner == 5) definition_bytes = detail.count();
      if (id == 8 && inner == 6) repetition_bytes = detail.count();
      if (id == 8 && inner == 7) is_compressed = detail.flag();
    });
  });
  if (std::max({size, decoded_size, values, rows, definition_bytes, repetition_bytes}) >
      INT32_MAX) {
    throw CorruptData("its header declares an impossible size");
  }
}

PageParts open_page(const PageHeader& header, Bytes stored, const Stored& leaf, const Chunk& chunk,
                    Buffer& memory) {
  if (header.crc && *header.crc != zip_crc32(stored))
    throw CorruptData("its CRC-32 does not match");
  if (header.is_data() && header.values > chunk.values) {
    throw CorruptData(
        message("it declares ", header.values, " values, of a column that has ", chunk.values));
  }
  PageParts parts;
  ByteReader reader(stored);
  if (header.kind == PageHeader::Kind::kDataV2) {
    parts.repetition = reader.take(header.repetition_bytes);
    parts.definition = reader.take(header.definition_bytes);
  }
  const size_t start = memory.size();
  memory.reserve(0);
  decompress(header.is_compressed ? chunk.codec : Codec::kNone, reader.rest(),
             header.decoded_size - parts.repetition.size() - parts.definition.size(), memory);
  reader = ByteReader(memory.bytes().subspan(start));
  if (header.kind == PageHeader::Kind::kData) {
    if (leaf.most_defined > 0 && header.definition_encoding != Encoding::kRle) {
      throw Unsupported("its levels are in an encoding that is obsolete. Write it again");
    }
    if (!leaf.filled.empty()) parts.repetition = reader.take(reader.little_endian(4));
    if (leaf.most_defined > 0) parts.definition = reader.take(reader.little_endian(4));
  }
  parts.values = reader.rest();
  return parts;
}

}  // namespace batchmill::tables::parquet
