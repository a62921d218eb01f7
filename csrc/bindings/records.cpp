#include <pybind11/stl.h>

#include "base/error.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/gil.h"
#include "records/published.h"
#include "records/record_source.h"
#include "records/tfrecord/frame.h"
#include "records/tfrecord/framing.h"
#include "sources/scrolls.h"

namespace batchmill {
namespace {

IndexPtr scan(const File& file, const Framing& framing, bool skip, const Stop& stop) {
  IndexPtr index;
  without_gil([&] { index = scan_file(file, framing, skip, stop); });
  return index;
}

IndexPtr load_index(const FilePtr& cached, const std::string& key) {
  IndexPtr index;
  without_gil([&] { index = RecordIndex::load(cached, key); });
  return index;
}

IndexPtr published_index(uint64_t records, Compression compression, const std::string& blocks,
                         const FilePtr& tables, const std::vector<std::string>& notes,
                         bool complete) {
  IndexPtr index = published::open(records, compression, as_bytes(blocks), tables, notes);
  if (complete)
    interruptibly([&](const auto& heed) { index = published::complete(*index, std::cref(heed)); });
  return index;
}

py::tuple publish(const RecordFile& file, uint64_t table_offset) {
  published::Encoded encoded = published::encode(file, table_offset);
  return py::make_tuple(py::bytes(as_text(encoded.blocks.bytes())),
                        to_array<uint8_t>(std::move(encoded.tables)));
}

template <auto kNotes>
py::list texts_of(const RecordIndex& index) {
  py::list notes;
  for (const std::string& note : (index.*kNotes)()) notes.append(to_text(note));
  return notes;
}

// Runs visit(bytes), which may move `offset` on, and adds the path and that offset to its errors.
template <typename Visit>
void at_frames(const File& file, uint64_t& offset, const Visit& visit) {
  Inputs inputs;
  inputs.run([&] {
    Scroll bytes = scroll_through(file, inputs);
    try {
      visit(bytes);
    } catch (Error& error) {
      error.at(message(file.path(), ", offset ", offset));
      throw;
    }
  });
}

py::tuple read_frame(const File& file, uint64_t offset) {
  Buffer payload;
  without_gil([&] {
    at_frames(file, offset,
              [&](Scroll& bytes) { payload = tfrecord::copy_payload(bytes, offset); });
  });
  const uint64_t next = offset + tfrecord::kHeader + payload.size() + tfrecord::kFooter;
  return py::make_tuple(to_array<uint8_t>(std::move(payload)), next);
}

void verify_frames(const File& file) {
  uint64_t offset = 0;
  interruptibly([&](const auto& heed) {
    at_frames(file, offset, [&](Scroll& bytes) {
      for (; offset < file.size(); heed()) {
        const Bytes payload =
            tfrecord::payload_at(bytes, offset, tfrecord::length_at(bytes, offset));
        if (!tfrecord::payload_is_valid(payload)) throw CorruptData(tfrecord::kBadPayload);
        offset += tfrecord::kHeader + payload.size() + tfrecord::kFooter;
      }
    });
  });
}

py::tuple frame(const py::list& parts) {
  uint64_t size = 0;
  uint32_t crc = 0;
  for (const py::handle part : parts) {
    const BorrowedBytes borrowed(part);
    size += borrowed.bytes().size();
    crc = crc32c(borrowed.bytes(), crc);
  }
  std::array<uint8_t, tfrecord::kHeader> header{};
  std::array<uint8_t, tfrecord::kFooter> footer{};
  tfrecord::write_header(header.data(), size);
  store(footer.data(), tfrecord::mask(crc));
  return py::make_tuple(py::bytes(as_text(header)), py::bytes(as_text(footer)));
}

}  // namespace

void bind_records(py::module_& module) {
  py::enum_<Compression>(module, "Compression")
      .value("none", Compression::kNone)
      .value("gzip", Compression::kGzip)
      .value("zlib", Compression::kZlib)
      .value("zstd", Compression::kZstd);
  // The first bytes that these decode to, as far as they are sound.
  module.def("decoded_start", [](const std::string& head, size_t size) {
    const Compression compression = sniff_compression(as_bytes(head));
    if (compression == Compression::kNone) return py::bytes();
    std::string start(size, '\0');
    const auto stream = open_stream(as_bytes(head), compression);
    try {
      stream->read_all({reinterpret_cast<uint8_t*>(start.data()), size});
    } catch (const CorruptData&) {
      start.resize(stream->decoded());
    }
    return py::bytes(start);
  });

  py::class_<Framing, FramingPtr>(module, "Framing")
      .def_property_readonly("checks_frames",
                             [](const Framing& framing) { return framing.margins().before > 0; });
  module.def("tfrecord_framing", [](std::optional<Compression> given, bool verify) -> FramingPtr {
    return std::make_shared<tfrecord::TFRecordFraming>(given, verify);
  });

  const py::class_<Parser, ParserPtr> parser(module, "Parser");
  module.def("raw_parser", []() -> ParserPtr { return std::make_shared<RawParser>(); });

  py::class_<RecordIndex, IndexPtr>(module, "RecordIndex", py::buffer_protocol())
      .def_buffer([](const RecordIndex& index) {
        return py::buffer_info(index.image().data(), static_cast<ssize_t>(index.image().size()));
      })
      .def_property_readonly("records", &RecordIndex::size)
      .def_property_readonly("blocks", [](const RecordIndex& i) { return i.blocks().size(); })
      .def_property_readonly("compression", &RecordIndex::compression)
      .def_property_readonly("damage", &texts_of<&RecordIndex::damage>)
      .def_property_readonly("gaps", &RecordIndex::gaps)
      .def_property_readonly("findings", &texts_of<&RecordIndex::findings>)
      .def_property_readonly("notes", &texts_of<&RecordIndex::notes>);
  module.def("scan", &scan);
  module.def("load_index", &load_index);
  module.def("published_index", &published_index, py::kw_only(), py::arg("records"),
             py::arg("compression"), py::arg("blocks"), py::arg("tables"), py::arg("notes"),
             py::arg("complete"));

  py::class_<RecordFile, RecordFilePtr>(module, "RecordFile")
      .def(py::init([](FilePtr file, IndexPtr index, const Framing& frames) {
        return std::make_shared<RecordFile>(std::move(file), std::move(index), frames.margins());
      }))
      .def_property_readonly("path", [](const RecordFile& f) { return to_text(f.file().path()); })
      .def_property_readonly("index", &RecordFile::index)
      .def("publish", &publish)
      .def_property_readonly("bytes", [](const RecordFile& file) { return file.layout().bytes; });
  module.def("records",
             [](std::vector<RecordFilePtr> files, FramingPtr frames, ParserPtr parse,
                std::string reading) -> SourcePtr {
               return std::make_shared<RecordSource>(std::move(files), std::move(frames),
                                                     std::move(parse), std::move(reading));
             });

  module.def("read_frame", &read_frame);
  module.def("verify_frames", &verify_frames);
  module.def("frame", &frame);
}

}  // namespace batchmill
