"""Finds all the damage in a file of `Arrays`."""

import zlib

from batchmill import _core
from batchmill.formats.arrays import file_columns
from batchmill.sources.arrays.checks import check_columns
from batchmill.sources.findings import Findings
from batchmill.storage.access import file_at
from batchmill.storage.files import OpenFile
from batchmill.storage.stored_bytes import StoredBytes
from batchmill.storage.zip import zip_member, zip_members

_PIECE = 1 << 20


def check_arrays(path: str, found: Findings, stop: _core.Stop) -> None:
    with OpenFile(file := file_at(path)) as data:
        if data.at(0, 2) != b"PK":
            check_columns(file_columns(data).values(), file.path, 1, found, stop)
            return
        for name, member in zip_members(data).items():
            with found.going_on():
                stored = zip_member(data, member)
                if cause := _fault_in(data, stored):
                    place = f"{file.path}, member {name!r} at byte offset {stored.offset}"
                    found.fault(f"{place}: {cause}")
        if not found.faults:
            file_columns(data)


def _fault_in(data: OpenFile, stored: StoredBytes) -> str | None:
    """Reads a zip member in pieces."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    crc = size = 0
    for start in range(0, stored.stored_size, _PIECE):
        rest = data.at(stored.offset + start, min(_PIECE, stored.stored_size - start))
        while True:
            try:
                piece = inflater.decompress(rest, _PIECE) if stored.filters else rest
            except zlib.error as error:
                return f"its compressed data is damaged ({error})"
            crc, size, rest = zlib.crc32(piece, crc), size + len(piece), inflater.unconsumed_tail
            if not stored.filters or not piece:
                break
    if size != stored.size:
        return f"it has {size} bytes, not {stored.size}"
    return None if stored.crc32 in (None, crc) else "its CRC-32 does not match"
