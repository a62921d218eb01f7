#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cstring>
#include <tuple>
#include <utility>

#include "arrays/array_source.h"
#include "bindings/bindings.h"
#include "codec/lzf.h"

namespace batchmill {
namespace {

using Filters = std::vector<std::pair<uint32_t, std::vector<uint32_t>>>;
using Sizes = std::vector<uint64_t>;
// The fields of an ArrayColumn, with those of its slice in their place.
using ColumnFields =
    std::tuple<ArrayPtr, Sizes, Sizes, uint64_t, uint64_t, uint64_t, ItemDecoderPtr, uint64_t>;
using PartFields = std::tuple<std::string, uint64_t, std::vector<ColumnFields>>;

// Makes `owner` live as long as `pointer`, which points into it.
template <typename T>
std::shared_ptr<T> owning(std::shared_ptr<T> pointer, py::object owner) {
  T* const raw = pointer.get();
  return {std::make_shared<std::pair<py::object, std::shared_ptr<T>>>(std::move(owner),
                                                                      std::move(pointer)),
          raw};
}

std::vector<Filter> to_filters(const Filters& given) {
  std::vector<Filter> filters;
  for (const auto& [id, options] : given) filters.push_back({static_cast<FilterId>(id), options});
  return filters;
}

ArrayPtr stored_array(FilePtr file, std::string place, uint64_t item_size, Sizes shape,
                      Sizes chunk_shape, std::vector<int64_t> strides, uint64_t origin,
                      uint64_t chunk_size, std::string_view table, const Filters& filters,
                      std::string fill, std::optional<uint32_t> crc32) {
  std::vector<Chunk> chunks(table.size() / sizeof(Chunk));
  if (!chunks.empty()) std::memcpy(chunks.data(), table.data(), chunks.size() * sizeof(Chunk));
  return std::make_shared<Array>(ArraySpec{std::move(place),
                                           std::move(file),
                                           {},
                                           item_size,
                                           std::move(shape),
                                           std::move(chunk_shape),
                                           std::move(strides),
                                           origin,
                                           chunk_size,
                                           std::move(chunks),
                                           to_filters(filters),
                                           std::move(fill),
                                           crc32});
}

ArrayPtr memory_array(std::string place, const py::array& values) {
  ArraySpec spec;
  spec.place = std::move(place);
  spec.item_size = values.itemsize();
  spec.shape.assign(values.shape(), values.shape() + values.ndim());
  spec.chunk_shape = spec.shape;
  spec.strides.assign(values.strides(), values.strides() + values.ndim());
  if (values.size() > 0) {
    spec.chunk_size = spec.item_size;
    for (py::ssize_t axis = 0; axis < values.ndim(); ++axis) {
      const uint64_t reach = (values.shape(axis) - 1) * std::abs(values.strides(axis));
      spec.chunk_size += reach;
      spec.origin += values.strides(axis) < 0 ? reach : 0;
    }
  }
  spec.memory = {static_cast<const uint8_t*>(values.data()) - spec.origin, spec.chunk_size};
  spec.chunks = {{0, 0, spec.chunk_size, 0}};
  return owning(std::make_shared<Array>(std::move(spec)), values);
}

SourcePtr make_source(Schema schema, std::vector<PartFields> given) {
  std::vector<ArrayPart> parts;
  for (auto& [name, rows, columns] : given) {
    ArrayPart& part = parts.emplace_back(ArrayPart{std::move(name), rows, {}});
    for (auto& [array, start, extent, offset, size, swap, decoder, split] : columns) {
      part.columns.push_back(
          {array, {std::move(start), std::move(extent), offset, size}, swap, decoder, split});
    }
  }
  return array_source(std::move(schema), std::move(parts));
}

ItemDecoderPtr make_lookup(const py::array_t<uint8_t, py::array::c_style>& steps,
                           uint64_t step_size,
                           const py::array_t<uint64_t, py::array::c_style>& ends,
                           bool has_missing) {
  return owning(lookup({steps.data(), static_cast<size_t>(steps.size())}, step_size,
                       Sizes(ends.data(), ends.data() + ends.size()), has_missing),
                steps);
}

// For tests, which compare the two decoders. None if the stream is invalid.
std::optional<py::bytes> lzf(std::string_view stream, size_t size, bool plain) {
  std::vector<uint8_t> out(size);
  if (!(plain ? decode_lzf_plain : decode_lzf)(as_bytes(stream), out)) return std::nullopt;
  return py::bytes(as_text(out));
}

}  // namespace

void bind_arrays(py::module_& module) {
  const py::class_<Array, ArrayPtr> array(module, "Array");
  const py::class_<ItemDecoder, ItemDecoderPtr> decoder(module, "ItemDecoder");
  module.def("stored_array", stored_array);
  module.def("memory_array", memory_array);
  module.def("array_source", make_source);
  module.def("padded_text", [](uint8_t padding, std::string missing) {
    return padded_text(static_cast<Padding>(padding), std::move(missing));
  });
  module.def("utf32_text", utf32_text);
  module.def("lookup", make_lookup);
  module.def("heap_reference", heap_reference);
  module.def("strided_reference", strided_reference);
  module.def("can_undo", [](const Filters& filters) { return can_undo(to_filters(filters)); });
  module.def("decode_lzf", lzf);
}

}  // namespace batchmill
