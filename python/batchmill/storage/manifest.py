"""The manifest of a published index, as it is stored. Numbers are little-endian.

After `_HEADER` comes a zlib stream of MessagePack: an array with a `_FILE` for each file, which is
its name and its `Published`. For JSON Lines and tables, the format's name replaces the ETag.

A block of records takes 56 bytes: its first record, where decoding starts (`AccessPoint` in
csrc/codec/stream.h), its decoded size, and its table's offset and size. A table is the inflate
window, two varints for each record (the gap since the last one's end, and its size), and a CRC-32C.
"""

import re
import struct
import zlib
from typing import Any, NamedTuple

from batchmill import _core

NAME = "index"
VERSION = 1
PAGE = 512
TAR = "tar"  # The tag of such records. Those of TFRecord have none.
LARGEST = 1 << 31  # Stored, and also unpacked.

_MAGIC = b"batchmill index\n"
_HEADER = struct.Struct("<16sII")  # The magic, the version, and the checksum of what follows.

# A list stands for any number of its item, and a tuple for just its items.
_FEATURE = (str, bool, int, int, int, [(str, str)])
_SURVEY = (int, bool, str, [_FEATURE])
_RECORDS = (int, str, bytes, str, int, [str], int, _SURVEY)
_FILE = (str, int, str, [int], bytes, [_RECORDS])


class PublishedRecords(NamedTuple):
    """Where a file's records are, and what a sample of them holds. For a table, `blocks` says where
    its pages or batches are, and there is no file of `tables`."""

    total: int
    compression: str
    blocks: bytes
    tables: str  # The name of the file, beside the manifest, with each block's table.
    tables_size: int
    notes: tuple[str, ...]  # Of damage, and of a tar file's fields.
    edges: int  # The checksum of the file's first and last bytes.
    survey: tuple[Any, ...]


class Published(NamedTuple):
    """What opening learns of one file: `records`, or else the pages of metadata that it reads."""

    size: int
    tag: str  # With `records`, their framing. Otherwise the object's version.
    page_numbers: tuple[int, ...] = ()
    page_bytes: bytes = b""
    records: PublishedRecords | None = None
    tables: _core.File | None = None  # Not stored: `records.tables`, once it has been found.

    def pages(self) -> dict[int, bytes]:
        data = self.page_bytes
        return {n: data[i * PAGE : (i + 1) * PAGE] for i, n in enumerate(self.page_numbers)}


def encode(entries: dict[str, Published]) -> bytes:
    import msgpack

    files = [
        (name, *entry[:4], [entry.records] if entry.records else [])
        for name, entry in sorted(entries.items())
    ]
    packed = zlib.compress(msgpack.packb(files, unicode_errors="surrogateescape"))
    return _HEADER.pack(_MAGIC, VERSION, _core.crc32c(packed)) + packed


def decode(data: bytes) -> dict[str, Published]:
    """The entries by the files' names. Raises a `ValueError` that says what is wrong."""
    import msgpack

    if not data.startswith(_MAGIC) or len(data) < _HEADER.size:
        raise ValueError("it is no published index")
    _, version, checksum = _HEADER.unpack_from(data)
    if version > VERSION:
        raise ValueError(f"it has version {version}, which needs a newer batchmill")
    packed, inflater = data[_HEADER.size :], zlib.decompressobj()
    try:
        if _core.crc32c(packed) == checksum:
            unpacked = inflater.decompress(packed, LARGEST)
            files = msgpack.unpackb(unpacked, use_list=False, unicode_errors="surrogateescape")
            if inflater.eof and _fits(files, [_FILE]):
                return dict(map(_entry, files))
    except (zlib.error, ValueError, TypeError, msgpack.UnpackException):
        pass
    raise ValueError("it is damaged")


def _entry(stored: tuple[Any, ...]) -> tuple[str, Published]:
    name, size, tag, numbers, data, listed = stored
    records = PublishedRecords(*listed[0]) if listed else None
    lengths = [min(PAGE, size - number * PAGE) for number in numbers]
    if list(numbers) != sorted(set(numbers)) or sum(lengths) != len(data) or min([1, *lengths]) < 1:
        raise ValueError(name)
    if records and (
        records.compression not in _core.Compression.__members__
        or not re.fullmatch(r"[-a-zA-Z0-9]*", records.tables)
    ):
        raise ValueError(name)
    return name, Published(size, tag, numbers, data, records)


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, type):
        return type(value) is shape and not (isinstance(value, int) and value < 0)
    if type(value) is not tuple:
        return False
    if isinstance(shape, list):
        return all(_fits(item, shape[0]) for item in value)
    return len(value) == len(shape) and all(map(_fits, value, shape))
