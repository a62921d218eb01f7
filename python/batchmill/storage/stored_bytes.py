"""A stretch of a file that holds data."""

import contextlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from batchmill import _core
from batchmill.errors import CorruptDataError

# The number and the options of each filter, in the order of writing.
Filters: TypeAlias = Sequence[tuple[int, Sequence[int]]]


class StoredBytes(NamedTuple):
    """Bytes of a file that hold `size` bytes, as they are or through filters."""

    file: _core.File
    offset: int
    size: int
    stored_size: int
    filters: Filters = ()
    crc32: int | None = None


def is_sound(member: StoredBytes, pieces: Iterable[bytes | memoryview], stop: _core.Stop) -> bool:
    """From all its stored bytes, in order."""
    crc, left = 0, member.size
    with contextlib.suppress(zlib.error):
        for piece in _inflated(pieces) if member.filters else pieces:
            stop.throw_if_requested()
            if (left := left - len(piece)) < 0:
                break
            crc ^= _core.crc32_share(piece, left)
        return left == 0 and member.crc32 in (None, crc)
    return False


def _inflated(pieces: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for rest in pieces:
        while piece := inflater.decompress(rest, 1 << 20):
            yield piece
            rest = inflater.unconsumed_tail


def mismatch(member: StoredBytes, place: str = "") -> CorruptDataError:
    return CorruptDataError(
        f"{place or member.file.path}: the CRC-32 of the {member.size:,} bytes at byte offset "
        f"{member.offset} does not match: the file is damaged"
    )
