#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cstring>
#include <utility>

#include "arrays/array_source.h"
#include "arrays/patches.h"
#include "base/error.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"

namespace batchmill {
namespace {

using Filters = std::vector<std::pair<uint32_t, std::vector<uint32_t>>>;
using Sizes = std::vector<uint64_t>;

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

// `grid` is an entries.Grid.
ArrayPtr stored_array(std::string place, py::handle grid) {
  const auto table = field<std::string>(grid, "chunks");
  std::vector<Chunk> chunks(table.size() / sizeof(Chunk));
  if (!chunks.empty()) std::memcpy(chunks.data(), table.data(), chunks.size() * sizeof(Chunk));
  return std::make_shared<Array>(ArraySpec{.place = std::move(place),
                                           .file = field<FilePtr>(grid, "file"),
                                           .memory = {},
                                           .item_size = field<uint64_t>(grid, "item_size"),
                                           .shape = field<Sizes>(grid, "shape"),
                                           .chunk_shape = field<Sizes>(grid, "chunk_shape"),
                                           .strides = field<std::vector<int64_t>>(grid, "strides"),
                                           .origin = field<uint64_t>(grid, "origin"),
                                           .chunk_size = field<uint64_t>(grid, "chunk_size"),
                                           .chunks = std::move(chunks),
                                           .filters = to_filters(field<Filters>(grid, "filters")),
                                           .fill = field<std::string>(grid, "fill"),
                                           .crc32 = field<std::optional<uint32_t>>(grid, "crc32"),
                                           .named_by_place = field<bool>(grid, "named_by_place")});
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

// `given` is an entries.Column.
ArrayColumn column_of(py::handle given) {
  const auto array = field<ArrayPtr>(given.attr("array"), "native");
  const Sizes& shape = array->spec().shape;
  Slice slice{.start = Sizes(shape.size() - 1),
              .shape = Sizes(shape.begin() + 1, shape.end()),
              .item_offset = field<uint64_t>(given, "offset"),
              .item_size = field<uint64_t>(given, "size")};
  if (const auto index = field<std::optional<uint64_t>>(given, "index")) {
    slice.start = {*index};
    slice.shape = {1};
  }
  const bool decodes = !given.attr("decoder").is_none();
  return {.array = array,
          .slice = std::move(slice),
          .swap_width = field<uint64_t>(given, "swap"),
          .decoder = decodes ? given.attr("native_decoder")().cast<ItemDecoderPtr>() : nullptr,
          .split = field<uint64_t>(given, "strings")};
}

// `given` has an entries.Part for each part, and `names` says which of its columns to take.
SourcePtr make_source(Schema schema, const py::list& names, const py::iterable& given) {
  std::vector<ArrayPart> parts;
  for (const py::handle described : given) {
    ArrayPart& part = parts.emplace_back();
    part.name =
        described.attr("name").attr("encode")("utf-8", "backslashreplace").cast<std::string>();
    part.rows = field<uint64_t>(described, "rows");
    const py::object columns = described.attr("columns");
    for (const py::handle name : names)
      part.columns.push_back(column_of(py::object(columns[name])));
  }
  return array_source(std::move(schema), std::move(parts));
}

Sizes numbers_in(py::handle object, const char* name) {
  const auto numbers = field<Int64Array>(object, name);
  return {numbers.data(), numbers.data() + numbers.size()};
}

// `plan` is a views.patches.Patching, and `given` has a Located for each of those columns.
SourcePtr make_patches(SourcePtr base, Schema schema, py::handle plan, const py::list& given,
                       size_t cut, std::vector<std::string> pads) {
  std::vector<Located> located;
  for (const py::handle each : given) {
    located.push_back(
        {{}, numbers_in(each, "bounds"), numbers_in(each, "numbers"), numbers_in(each, "firsts")});
    for (const py::handle column : each.attr("columns"))
      located.back().arrays.push_back(column_of(column));
  }
  return patches(std::move(base), std::move(schema),
                 {field<Sizes>(plan, "shape"), field<Sizes>(plan, "stride"),
                  field<bool>(plan, "random"), numbers_in(plan, "bounds"),
                  numbers_in(plan, "sizes"), field<bool>(plan, "covers"), std::move(pads)},
                 std::move(located), cut);
}

// A chunk of no known size, such as one of strings.
py::bytes undo_chunk(const Filters& given, uint32_t skipped, const std::string& chunk) {
  const Buffer decoded =
      undo_unsized(to_filters(given), skipped, as_bytes(chunk), kMaxDecodedChunk);
  return {as_text(decoded.bytes())};
}

// Collects what h5py's `chunk_iter` reports: a table of Chunks without cells, and their corners.
py::tuple list_chunks(const py::function& chunk_iter, uint64_t rank) {
  Buffer chunks;
  Buffer corners;
  chunk_iter(py::cpp_function([&](const py::tuple& info) {  // Corner, filter mask, offset, size.
    const py::tuple corner = info[0];
    for (size_t axis = 0; axis < rank; ++axis) corners.push(corner[axis].cast<uint64_t>());
    chunks.push(Chunk{.cell = 0,
                      .offset = info[2].cast<uint64_t>(),
                      .size = info[3].cast<uint64_t>(),
                      .skipped_filters = info[1].cast<uint64_t>()});
  }));
  const uint64_t count = chunks.size() / sizeof(Chunk);
  const auto dtype = py::dtype::of<uint64_t>();
  return py::make_tuple(to_array(std::move(chunks), dtype, {count, sizeof(Chunk) / 8}),
                        to_array(std::move(corners), dtype, {count, rank}));
}

ItemDecoderPtr make_lookup(const py::array_t<uint8_t, py::array::c_style>& steps,
                           uint64_t step_size,
                           const py::array_t<uint64_t, py::array::c_style>& ends,
                           bool has_missing) {
  return owning(lookup({steps.data(), static_cast<size_t>(steps.size())}, step_size,
                       Sizes(ends.data(), ends.data() + ends.size()), has_missing),
                steps);
}

}  // namespace

void bind_arrays(py::module_& module) {
  py::class_<Array, ArrayPtr>(module, "Array")
      .def(py::init([](ArrayPtr whole, const std::vector<int64_t>& axes, uint64_t index) {
        return std::make_shared<Array>(std::move(whole), axes, index);
      }))
      .def("check_rows", &Array::check_rows);
  const py::class_<ItemDecoder, ItemDecoderPtr> decoder(module, "ItemDecoder");
  module.def("stored_array", stored_array);
  module.def("memory_array", memory_array);
  module.def("array_source", make_source);
  module.def("padded_text", [](uint8_t padding, std::string missing) {
    return padded_text(static_cast<Padding>(padding), std::move(missing));
  });
  module.def("utf32_text", utf32_text);
  module.def("unpacking",
             [](std::string_view stored, double scale, double offset, std::vector<double> missing) {
               return unpacking(scalar_named(stored), scale, offset, std::move(missing));
             });
  module.def("text_is_present", text_is_present);
  module.def(
      "times", [](std::string_view stored, double scale, double offset, std::vector<double> missing,
                  int64_t unit, int64_t seconds, int64_t nanoseconds) {
        return times(
            {scalar_named(stored), scale, offset, std::move(missing), unit, seconds, nanoseconds});
      });
  module.attr("LARGEST_CHECKED_ARRAY") = kMaxCheckedChunk;
  module.def("patches", make_patches);
  module.def("undo_chunk", undo_chunk);
  module.def("lookup", make_lookup);
  module.def("heap_reference", heap_reference);
  module.def("strided_reference", strided_reference);
  module.def("can_undo", [](const Filters& filters) { return can_undo(to_filters(filters)); });
  module.def("list_chunks", list_chunks);
}

}  // namespace batchmill
