"""Writes each fuzz target's first inputs, laid out as the top of its source file says.

python tests/native/fuzz/seeds.py FOLDER
"""

import gzip
import io
import itertools
import struct
import sys
import tarfile
import zlib
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
from PIL import Image

KEYS = [b"a", b"b", b"a key of more than sixteen bytes"]
FIXED, VAR_LEN, CUT, PADDED, CUT_AND_PADDED, RAW, TENSOR = range(7)
BOOL, INT8, INT32, INT64, FLOAT16, FLOAT32, FLOAT64, BYTES = 0, 1, 3, 4, 9, 11, 12, 17


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1))
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(payload):
    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


SMALL = b"".join(map(frame, [b"first", b"", frame(b"inner"), bytes(range(200)), b"last"]))


def in_blocks(pieces, window_bits):
    stream = zlib.compressobj(wbits=window_bits)
    blocks = [stream.compress(piece) + stream.flush(zlib.Z_BLOCK) for piece in pieces]
    return b"".join(blocks) + stream.flush()


def frames():
    flipped = SMALL[:40] + b"?" + SMALL[41:]
    files = [b"", SMALL, SMALL[:-3], flipped, b"junk" + SMALL, frame(bytes(900)), b"\x89HDF\r\n"]
    for file, repairs in itertools.product([*files, gzip.compress(SMALL, mtime=0)], [0, 255]):
        yield bytes([1, *[repairs] * 4]) + file


def compressed():
    large = frame(bytes(300_000))
    for options, bits in [(0, 15), (1, 31), (2, 15), (3, 31)]:
        small = in_blocks([SMALL[:30], SMALL[30:100], SMALL[100:]], bits)
        for file in small, small + small, small[:-9], in_blocks([large + SMALL] * 5, bits):
            yield bytes([options]) + file
    few = [3, 0, 5, 0, 1, 9, 1, 2, 99, 2]
    many = [6, 0, 255, 12, 0, 9, 0, 1, 9, 0, 0, 200, 12, 2, 50, 12, 0, 99, 12]
    for options, records, flush in itertools.product([4, 5], [few, many], [2, 4, 5]):
        yield bytes([options, *records, *[flush, 20, 0, flush, 130, 13, flush, 1, 3] * 2])


def index():
    two_blocks = in_blocks([frame(bytes(280_000))] * 5, 31)
    files = [SMALL, SMALL[:-3], gzip.compress(SMALL, mtime=0), zlib.compress(SMALL), two_blocks]
    for file, options in itertools.product(files, [0, 7, 9]):
        yield bytes([options, 0, 200]) + bytes(200) + file


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def features():
    """A form, a dtype, a number of values, and a Feature that suits them."""

    def tensor(dtype, values):
        return field(1, field(1, field(1, dtype) + field(2, field(2, field(1, 3))) + values))

    floats = struct.pack("<3f", 1.5, -2, 1e30)
    for form in FIXED, VAR_LEN, CUT, PADDED, CUT_AND_PADDED:
        for values in [300], [1, -1, 2**40], [7**n % 2**20 for n in range(70)]:
            yield form, INT64, len(values), field(3, field(1, b"".join(map(varint, values))))
        yield form, INT8, 2, field(3, field(1, 1) + field(1, 2))
        yield form, FLOAT32, 1, field(2, field(1, floats[:4]))
        yield form, FLOAT16, 3, field(2, field(1, floats))
        yield form, FLOAT64, 1, field(2, b"\x0d" + floats[:4] + b"\x13\x08\x01\x14")
        yield form, BYTES, 2, field(1, field(1, b"text") + field(1, bytes(130)))
    yield RAW, BOOL, 12, field(1, field(1, floats))
    yield TENSOR, FLOAT32, 3, tensor(1, field(4, floats))
    yield TENSOR, FLOAT32, 3, tensor(1, field(5, floats[:8]))
    yield TENSOR, INT32, 3, tensor(3, field(7, varint(-5)))


def example():
    for (form, dtype, count, feature), is_list in itertools.product(features(), [0, 1]):
        value = field(1, feature) * 2 if is_list else feature
        entries = b"".join(field(1, field(1, key) + field(2, value)) for key in KEYS[is_list:])
        specs = bytes([form, dtype, count - 1, is_list + 2]) * 3
        yield bytes([15 if is_list else 0]) + specs + field(1 + is_list, entries)


def published():
    for options, seed in itertools.product(range(4), index()):
        yield bytes([options, 0, 0]) + seed[3 + seed[2] :]


def filters():
    pipelines = [
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "lzf"},
        {"shuffle": True},
        hdf5plugin.Zstd(),
        hdf5plugin.LZ4(nbytes=300),
        *(hdf5plugin.Bitshuffle(64, codec) for codec in ["none", "lz4", "zstd"]),
    ]
    for codec, shuffle in [("blosclz", 1), ("lz4", 2), ("zlib", 0), ("zstd", 1)]:
        pipelines += [hdf5plugin.Blosc(codec, 5, shuffle), hdf5plugin.Blosc2(codec, 5, shuffle)]
    steps = np.arange(330, dtype="i4") // 7
    arrays = [steps, steps.astype("f8").reshape(11, 30), np.zeros(200, "u2")]
    with h5py.File(io.BytesIO(), "w") as file:
        for pipeline, array in itertools.product(pipelines, arrays):
            dataset = file.create_dataset(None, data=array, chunks=array.shape, **pipeline)
            skipped, chunk = dataset.id.read_direct_chunk((0,) * array.ndim)
            stored = dataset.id.get_create_plist()
            seed = struct.pack("<HBB", array.nbytes, skipped, stored.get_nfilters())
            for number, _, options, _ in map(stored.get_filter, range(stored.get_nfilters())):
                seed += struct.pack("<H7I", number, *(options + (0,) * 7)[:7])
            yield seed + chunk
    yield struct.pack("<HBB30x", steps.nbytes, 0, 1) + zlib.compress(steps, wbits=-15)


def tar():
    np.save(array := io.BytesIO(), np.asfortranarray(np.ones((2, 3), ">i2")))
    members = {"a.cls": b"7", "a.npy": array.getvalue(), "é" * 60 + "/b.txt": b"x" * 600}
    for format in tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT:
        with tarfile.open(fileobj=(out := io.BytesIO()), mode="w", format=format) as archive:
            for name, data in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
        whole = out.getvalue().rstrip(b"\0")
        whole += bytes(1024 + -len(whole) % 512)
        yield bytes(4) + whole
        yield bytes(4) + gzip.compress(whole)


def images():
    random, exif = np.random.default_rng(0), Image.Exif()
    picture = Image.fromarray(random.integers(256, size=(19, 35, 4), dtype=np.uint8))
    kinds = {"JPEG": ["RGB", "L", "CMYK"], "PNG": ["RGBA", "P", "1", "LA"], "WEBP": ["RGB", "RGBA"]}
    for format, modes in kinds.items():
        for mode, progressive in itertools.product(modes, (False, True)):
            exif[0x112] = int(random.integers(1, 9))
            out = io.BytesIO()
            picture.convert(mode).save(out, format, exif=exif, progressive=progressive, quality=20)
            yield from (random.bytes(20) + out.getvalue() for _ in range(4))


def tables():
    import pyarrow as pa
    import pyarrow.parquet as pq

    words = [["a", None, "word" * n][: n % 4] if n % 5 else None for n in range(30)]
    table = pa.table({"words": words, "n": range(30), "odd": [n % 2 == 1 for n in range(30)]})
    encodings = {"words.list.element": "DELTA_BYTE_ARRAY", "n": "DELTA_BINARY_PACKED", "odd": "RLE"}
    others = {"words.list.element": "DELTA_LENGTH_BYTE_ARRAY", "n": "BYTE_STREAM_SPLIT"}
    for version in ("1.0", "2.0"):
        for options in (
            {},
            {"use_dictionary": False, "write_page_index": True},
            {"use_dictionary": False, "column_encoding": encodings},
            {"use_dictionary": False, "column_encoding": others},
            *({"compression": codec} for codec in ("snappy", "zstd", "lz4", "gzip", "brotli")),
        ):
            small = {"data_page_size": 40, "write_batch_size": 8, "store_schema": False}
            options = {"compression": "none", "data_page_version": version} | small | options
            pq.write_table(table, out := io.BytesIO(), **options)
            yield out.getvalue()
    for writer, codec in (
        (pa.ipc.new_file, None),
        (pa.ipc.new_stream, None),
        (pa.ipc.new_file, "lz4"),
    ):
        options = pa.ipc.IpcWriteOptions(compression=codec)
        with writer(out := io.BytesIO(), table.schema, options=options) as file:
            file.write_table(table, 20)
        yield out.getvalue()


def json():
    import zstandard

    lines = b'{"a": "\\ud800\\u00e9", "b": [{"c": 1}, null]}\r\n\n{"a": [1e999, {}], "b": []}\n{'
    yield from (lines, gzip.compress(lines), zstandard.compress(lines) * 2)


def audio():
    import numpy as np
    import soundfile

    kinds = [("WAV", "PCM_U8"), ("WAVEX", "PCM_24"), ("RF64", "FLOAT"), ("FLAC", "PCM_16")]
    for container, kind in [*kinds, ("MP3", None), ("OGG", "VORBIS"), ("OGG", "OPUS")]:
        samples = np.sin(np.arange(600) / 9).reshape(-1, 2)
        soundfile.write(out := io.BytesIO(), samples, 16_000, kind, format=container)
        yield b"\1\7\0\0\1" + out.getvalue()


if __name__ == "__main__":
    records = frames, compressed, index, published, example, tar, json
    for target in (*records, filters, images, tables, audio):
        folder = Path(sys.argv[1], target.__name__)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(target()):
            (folder / f"seed-{number}").write_bytes(seed)
