// What only the `batchmill` command asks of the core.
#include <pybind11/stl.h>

#include "arrays/array.h"
#include "base/error.h"
#include "base/stop.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/gil.h"
#include "codec/versions.h"

namespace batchmill {
namespace {

py::tuple storage_of(const Array& array) {
  std::vector<uint32_t> filters;
  for (const Filter& filter : array.spec().filters)
    filters.push_back(static_cast<uint32_t>(filter.id));
  return py::make_tuple(array.spec().chunk_shape, array.spec().chunk_size, filters);
}

// Bytes with no checksum can still be unreadable, which `inputs` finds out when it is released.
void touch(const Array& array, const Chunk& chunk, Inputs& inputs, const Stop& stop) {
  constexpr uint64_t kSmallestPage = 4096;
  constexpr uint64_t kPiece = 8 << 20;
  for (uint64_t start = 0; start < chunk.size; start += kPiece) {
    stop.throw_if_requested();
    const uint64_t size = std::min(kPiece, chunk.size - start);
    const volatile uint8_t* const bytes =
        inputs.bytes({array.spec().file.get(), chunk.offset + start, size}).data();
    for (uint64_t at = 0; at < size; at += kSmallestPage) (void)bytes[at];
    if (inputs.crowded()) inputs.release();
  }
}

// What is wrong with each stored chunk that cannot be read.
py::list check_chunks(const Array& array, const Stop& stop) {
  std::vector<std::string> faults;
  without_gil([&] {
    if (!array.spec().file) return;
    Inputs inputs([&] { stop.throw_if_requested(); });
    inputs.run([&] {
      for (const Chunk& chunk : array.spec().chunks) {
        stop.throw_if_requested();
        if (inputs.crowded()) inputs.release();
        try {
          if (array.filtered()) {
            array.block(chunk).store->decode(array.block(chunk).index, inputs);
          } else {
            touch(array, chunk, inputs, stop);
          }
        } catch (const CorruptData& error) {
          faults.emplace_back(error.what());
        }
      }
    });
  });
  py::list texts;
  for (const std::string& fault : faults) texts.append(to_text(fault));
  return texts;
}

}  // namespace

void bind_command(py::module_& module) {
  module.def("codec_versions", &codec_versions);
  module.def("storage_of", &storage_of);
  module.def("check_chunks", &check_chunks);
}

}  // namespace batchmill
