"""Guesses which metadata libhdf5 will read of a remote file, and fetches it a level at a time.

libhdf5 reads one block after another, under a lock of the whole process. A wrong or missing guess
only costs a round trip, so this knows just the usual structures, with addresses of 8 bytes.
"""

import contextlib
import functools
import itertools
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from batchmill.storage.remote.file import RemoteFile

SUPERBLOCK = b"\x89HDF\r\n\x1a\n"

_USUAL = 2048  # What is fetched of a block whose size is unknown.
_LARGEST = 256 << 10
_FAN_OUT = 64  # Of a node of the chunk index.
_ARRAY_BLOCK = 24 << 10
_UNDEFINED = 2**64 - 1
_LINK_INFO, _LINK, _LAYOUT, _CONTINUATION, _SYMBOL_TABLE = 2, 6, 8, 16, 17


class Lead(NamedTuple):
    """A block, and how to find the blocks that it points to."""

    address: int
    size: int
    parse: "Callable[[bytes], Iterator[Lead]]"


def fetch_below(file: RemoteFile, base: int, leads: list[Lead], most: int | None = None) -> None:
    """Addresses count from `base`."""
    seen: set[int] = set()
    while level := {base + a: (size, parse) for a, size, parse in leads if base + a not in seen}:
        inside = (
            (at, lead) for at, lead in level.items() if at < file.size and lead[0] <= _LARGEST
        )
        level = dict(itertools.islice(inside, None if most is None else most - len(seen)))
        file.load([(at, size) for at, (size, _) in level.items()])
        seen |= level.keys()
        leads = []
        for at, (size, parse) in level.items():
            with contextlib.suppress(struct.error, IndexError):
                leads.extend(parse(file.at(at, size)) if parse is not _nothing else ())


def fetch_from_root(file: RemoteFile) -> None:
    """As much as small files have in all, since it cannot know which datasets are wanted."""
    head = file.at(0, 4096)
    if (base := head.find(SUPERBLOCK)) in (0, 512, 1024, 2048) and len(head) > base + 80:
        root = _address(head, base + {0: 64, 1: 68}.get(head[base + 8], 36))
        fetch_below(file, base, [Lead(root, _USUAL, _block)], most=256)


def index_leads(block: bytes) -> Iterator[Lead]:
    """The children of a whole block of a chunk index."""
    key, rest = divmod(len(block) - 24 - 8 * _FAN_OUT, _FAN_OUT + 1)
    if block.startswith(b"TREE\1") and key > 0 and not rest:
        level, count = struct.unpack_from("<BH", block, 5)
        for at in range(24 + key, len(block), key + 8)[: count if level else 0]:
            yield Lead(_address(block, at), len(block), index_leads if level > 1 else _nothing)
    elif block.startswith(b"FAHD") and len(block) >= 24:  # The entries' size, count and place.
        size, start = (
            _USUAL + (block[6] + 1) * min(_address(block, 8), 1 << 22),
            _address(block, 16),
        )
        for at in range(0, size, _LARGEST):
            yield Lead(start + at, min(size - at, _LARGEST), _nothing)
    elif block.startswith(b"EAHD") and len(block) >= 68:
        yield Lead(_address(block, 60), 266 + 4 * block[6], index_leads)
    elif block.startswith((b"EAIB", b"EASB")):  # These end in addresses and a checksum.
        addresses = (_address(block, at) for at in range(len(block) - 12, 13, -8))
        yield from (Lead(a, _ARRAY_BLOCK, _nothing) for a in addresses if a != _UNDEFINED)


def _block(data: bytes) -> Iterator[Lead]:
    """An object's header, or a part of a group in the older format."""
    if data.startswith(b"OHDR"):
        flags = data[5]
        at, width = 6 + 16 * bool(flags & 32) + 4 * bool(flags & 16), 1 << (flags & 3)
        size = int.from_bytes(data[at : at + width], "little")
        yield from _messages("<BHx2x" if flags & 4 else "<BHx", 0, data[at + width :][:size])
    elif data.startswith(b"\1\0"):
        yield from _messages("<HH4x", 0, data[16:][: struct.unpack_from("<I", data, 8)[0]])
    elif data.startswith((b"TREE\0", b"SNOD")):
        first, step = (16, 40) if data.startswith(b"SNOD") else (32, 16)
        for at in range(first, len(data), step)[: struct.unpack_from("<H", data, 6)[0]]:
            yield Lead(_address(data, at), _USUAL, _block)
    elif data.startswith(b"HEAP"):
        yield Lead(_address(data, 24), _address(data, 8), _nothing)


def _messages(layout: str, at: int, data: bytes) -> Iterator[Lead]:
    while at < len(data):
        kind, size = struct.unpack_from(layout, data, at)
        at += struct.calcsize(layout)
        body, at = data[at : at + size], at + size
        if kind == _CONTINUATION:
            more = functools.partial(_messages, layout, 0 if layout[1] == "H" else 4)
            yield Lead(_address(body, 0), _address(body, 8), more)
        elif kind == _SYMBOL_TABLE:
            yield from (Lead(_address(body, place), _USUAL, _block) for place in (0, 8))
        elif kind == _LINK and not body[1] & 8:
            yield Lead(_address(body, size - 8), _USUAL, _block)
        elif kind == _LINK_INFO:
            yield Lead(_address(body, 10 if body[1] & 1 else 2), _USUAL, _nothing)
        elif kind == _LAYOUT and body[:2] == b"\3\2":
            node = 24 + 8 * _FAN_OUT + (_FAN_OUT + 1) * (8 + 8 * body[2])
            yield Lead(_address(body, 3), node, index_leads)
        elif kind == _LAYOUT and body[:2] == b"\4\2":
            yield Lead(_address(body, size - 8), _USUAL, index_leads)


def _nothing(block: bytes) -> Iterator[Lead]:
    yield from ()


def _address(data: bytes, at: int) -> int:
    return int(struct.unpack_from("<Q", data, at)[0])
