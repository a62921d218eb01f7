// The module batchmill_probes: what tests and benchmarks need of the core, and no user does. It is
// not shipped, and has its own copy of the core's process-wide tables.
#include <pybind11/stl.h>

#include <string_view>
#include <tuple>
#include <vector>

#include "audio/clip.h"
#include "codec/decompress.h"
#include "codec/filters.h"
#include "codec/inflate_stream.h"
#include "codec/lzf.h"
#include "order/epoch.h"
#include "tables/parquet/page.h"

namespace batchmill {
namespace {

namespace py = pybind11;

using StoredChunk = std::tuple<size_t, size_t, uint32_t>;  // Offset, size, and the mask of filters.

// `file` ends with kSlack bytes that are in no chunk. Each chunk decodes to `size` bytes.
void decode_chunks(std::string_view file, const std::vector<StoredChunk>& chunks, uint32_t filter,
                   std::vector<uint32_t> options, size_t size) {
  const std::vector<Filter> filters{{static_cast<FilterId>(filter), std::move(options)}};
  if (!can_undo(filters)) throw py::value_error("the filter is not native");
  std::vector<uint8_t> out(size + kSlack);
  for (const auto& [offset, stored, skipped] : chunks) {
    if (stored > file.size() || offset > file.size() || offset + stored + kSlack > file.size()) {
      throw py::value_error("a chunk lies outside the file");
    }
    undo_filters(filters, skipped, as_bytes(file).subspan(offset, stored), {out.data(), size});
  }
}

uint64_t inflate_stream(std::string_view file) {
  const auto stream = open_stream(as_bytes(file), sniff_compression(as_bytes(file)));
  std::vector<uint8_t> out(size_t{1} << 20U);
  while (stream->read(out, false) != 0) {
  }
  return stream->decoded();
}

// Decompresses the pages of a Parquet column chunk, and no more.
void decompress_pages(std::string_view stored, bool is_snappy) {
  using namespace tables::parquet;
  std::vector<uint8_t> out;
  for (ByteReader reader(as_bytes(stored)); !reader.rest().empty();) {
    const PageHeader header(reader);
    out.resize(std::max(out.size(), header.decoded_size + kSlack));
    const uint64_t levels = header.definition_bytes + header.repetition_bytes;
    const Bytes packed = reader.take(header.size).subspan(levels);
    if (!header.is_compressed) continue;
    (is_snappy ? decode_snappy : decode_zstd)(packed, {out.data(), header.decoded_size - levels});
  }
}

// Each is followed by kSlack bytes.
void decode_clips(const std::vector<std::string_view>& clips) {
  std::vector<float> out;
  for (const std::string_view bytes : clips) {
    const audio::ClipPtr clip = audio::open_clip(as_bytes(bytes).first(bytes.size() - kSlack));
    out.resize(clip->frames() * clip->channels());
    clip->read(clip->frames(), out.data());
  }
}

// None if the stream is invalid.
std::optional<py::bytes> lzf(std::string_view stream, size_t size, bool plain) {
  std::vector<uint8_t> out(size);
  if (!(plain ? decode_lzf_plain : decode_lzf)(as_bytes(stream), out)) return std::nullopt;
  return py::bytes(as_text(out));
}

// A layout is rows, the rows in a block and its bytes; with no rows in a block, it is plain.
Order order_of(const std::vector<std::array<uint64_t, 3>>& given, OrderOptions options) {
  std::vector<Layout> layouts;
  for (const auto& [rows, block_rows, bytes] : given) {
    layouts.push_back(block_rows > 0 ? Layout::chunked(rows, block_rows, bytes)
                                     : Layout::plain(rows, 0));
    options.stored_bytes += layouts.back().bytes;
  }
  return {std::move(layouts), std::move(options)};
}

}  // namespace
}  // namespace batchmill

PYBIND11_MODULE(batchmill_probes, module, pybind11::mod_gil_not_used()) {
  using namespace batchmill;
  py::module_::import("batchmill._core");  // It binds the order's types.
  module.def("decode_chunks", &decode_chunks, py::call_guard<py::gil_scoped_release>());
  module.def("inflate_stream", &inflate_stream, py::call_guard<py::gil_scoped_release>());
  module.def("decompress_pages", &decompress_pages, py::call_guard<py::gil_scoped_release>());
  module.def("decode_clips", &decode_clips, py::call_guard<py::gil_scoped_release>());
  module.def("decode_lzf", &lzf);
  module.def("order_of", &order_of);
  module.def("work_of", [](const Epoch& epoch) { return epoch.work(); });
}
