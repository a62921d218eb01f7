"""The directory of a zip file.

`zipfile` takes as long over one as all the rest of opening a file, and does not notice when damage
hides an entry.
"""

import struct
from typing import NamedTuple

from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.storage.files import OpenFile
from batchmill.storage.stored_bytes import StoredBytes

_END = struct.Struct("<4s6xHII2x")  # signature, entries, the directory's size and offset
_END64 = struct.Struct("<4s28xQQQ")  # the same
_LOCATOR_SIZE = 20
# signature, flags, method, CRC-32, stored size, size, three lengths, offset of the local header
_CENTRAL = struct.Struct("<4s4xHH4xIIIHHH8xI")
_LOCAL = struct.Struct("<4s2xHH16xHH")  # signature, flags, method, two lengths
_ENCRYPTED = 1
_ESCAPE = 0xFFFFFFFF  # The value is in the zip64 field.
DEFLATE = ((65536, ()),)  # The core's number for raw deflate, which has no options.


class Member(NamedTuple):
    """An entry of a zip file's directory."""

    name: bytes
    flags: int
    method: int
    crc32: int
    size: int
    stored_size: int
    header_at: int


def zip_members(opened: OpenFile) -> dict[str, Member]:
    """The zip file's directory."""
    try:
        count, size, offset = _find_directory(opened)
        directory = opened.at(offset, size)
        members: dict[str, Member] = {}
        at = 0
        for _ in range(count):
            member, at = _parse_entry(directory, at)
            name = member.name.decode(errors="surrogateescape")
            if name in members:  # A newer version of it, or else a damaged name.
                check_header(opened, members[name])
            members[name] = member
        if at != size:
            raise ValueError(size)
    except (ValueError, struct.error):
        raise CorruptDataError(
            f"{opened.path}: the zip directory at its end (byte {opened.size}) is missing or "
            "damaged; the file may be cut short"
        ) from None
    return members


def check_header(opened: OpenFile, member: Member) -> int:
    """Checks the member's own header against the directory, and gives the offset of its data."""
    name, header_at = member.name, member.header_at
    header = opened.at(header_at, _LOCAL.size + len(name))
    if name and header[_LOCAL.size :] == name:
        signature, flags, method, name_size, extra_size = _LOCAL.unpack_from(header)
        found = signature, flags & _ENCRYPTED, method, name_size
        if found == (b"PK\3\4", member.flags & _ENCRYPTED, member.method, len(name)):
            return int(header_at + len(header) + extra_size)
    raise CorruptDataError(
        f"{opened.path}: the header of {name!r} at byte offset {header_at} is damaged"
    )


def zip_member(opened: OpenFile, member: Member) -> StoredBytes:
    name, flags, method, crc32, size, stored_size, header_at = member
    offset = check_header(opened, member)
    if flags & _ENCRYPTED or method not in (0, 8):
        raise UnsupportedError(
            f"{opened.path}: {name!r} is encrypted, or compressed with something else than "
            "deflate. Unpack the zip file, or save the data again"
        )
    if offset + stored_size > opened.size or (method == 0 and size != stored_size):
        raise CorruptDataError(
            f"{opened.path}: the size of {name!r} at byte offset {header_at} is damaged"
        )
    # torch.save can be told to write zeros for the checksums.
    filters = DEFLATE if method else ()
    return StoredBytes(opened.file, offset, size, stored_size, filters, crc32 or None)


def _find_directory(opened: OpenFile) -> tuple[int, int, int]:
    for reach in (256, 0x10000 + 256):  # A comment of up to 64 KiB may follow.
        tail = opened.at(max(0, opened.size - reach), reach)
        end = tail.rfind(b"PK\5\6", 0, len(tail) - _END.size + 4)
        if end >= _LOCATOR_SIZE + _END64.size:
            break
    if end < 0:
        raise ValueError(end)
    record = end - _LOCATOR_SIZE - _END64.size
    if record >= 0 and tail.startswith(b"PK\6\6", record):
        return _END64.unpack_from(tail, record)[1:]
    return _END.unpack_from(tail, end)[1:]


def _parse_entry(directory: bytes, at: int) -> tuple[Member, int]:
    (
        signature,
        flags,
        method,
        crc32,
        stored_size,
        size,
        name_size,
        extra_size,
        comment_size,
        header_at,
    ) = _CENTRAL.unpack_from(directory, at)
    if signature != b"PK\1\2":
        raise ValueError(signature)
    extra_at = at + _CENTRAL.size + name_size
    name = directory[at + _CENTRAL.size : extra_at]
    numbers = [size, stored_size, header_at]
    if _ESCAPE in numbers:
        numbers = _widen(numbers, directory[extra_at : extra_at + extra_size])
    return Member(name, flags, method, crc32, *numbers), extra_at + extra_size + comment_size


def _widen(numbers: list[int], extra: bytes) -> list[int]:
    at = 0
    while True:
        kind, size = struct.unpack_from("<HH", extra, at)
        if kind == 1:
            wide = iter(struct.unpack_from(f"<{numbers.count(_ESCAPE)}Q", extra, at + 4))
            return [next(wide) if number == _ESCAPE else number for number in numbers]
        at += 4 + size
