"""A stretch of a file that holds data."""

from collections.abc import Sequence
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


def mismatch(member: StoredBytes) -> CorruptDataError:
    return CorruptDataError(
        f"{member.file.path}: the CRC-32 of the {member.size:,} bytes at offset {member.offset} "
        "does not match: the file is damaged"
    )
