// The decoders with nothing around them, so that the benchmarks can time what bounds a loader.
#include <pybind11/stl.h>

#include <string_view>
#include <tuple>
#include <vector>

#include "bindings/bindings.h"
#include "codec/filters.h"
#include "codec/inflate_stream.h"

namespace batchmill {
namespace {

using Extent = std::tuple<size_t, size_t, uint32_t>;  // Offset, size, and the mask of filters.

// `file` ends with kSlack bytes that are in no extent. Each chunk decodes to `size` bytes.
void decode_chunks(std::string_view file, const std::vector<Extent>& extents, uint32_t filter,
                   std::vector<uint32_t> options, size_t size) {
  const std::vector<Filter> filters{{static_cast<FilterId>(filter), std::move(options)}};
  if (!can_undo(filters)) throw py::value_error("the filter is not native");
  std::vector<uint8_t> out(size + kSlack);
  for (const auto& [offset, stored, skipped] : extents) {
    if (stored > file.size() || offset > file.size() || offset + stored + kSlack > file.size()) {
      throw py::value_error("a chunk lies outside the file");
    }
    undo_filters(filters, skipped, as_bytes(file).subspan(offset, stored), {out.data(), size});
  }
}

uint64_t inflate_stream(std::string_view file) {
  InflateStream stream(as_bytes(file), sniff_compression(as_bytes(file)));
  std::vector<uint8_t> out(size_t{1} << 20U);
  while (stream.read(out) != 0) {
  }
  return stream.decoded();
}

}  // namespace

void bind_codecs(py::module_& module) {
  module.def("decode_chunks", &decode_chunks, py::call_guard<py::gil_scoped_release>());
  module.def("inflate_stream", &inflate_stream, py::call_guard<py::gil_scoped_release>());
}

}  // namespace batchmill
