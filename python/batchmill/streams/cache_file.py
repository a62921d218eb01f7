"""The file behind `cache(path)`.

It is a run of TFRecord frames: a header record, one record for each item, and an end record.

    header: MAGIC, the version (uint32), a SHA-256 of the settings and the files' versions, and
            from version 2 on another of the data's fingerprint and the user's functions
    end:    MAGIC, the offset of its own frame (uint64)

Numbers are little-endian. Every version starts with the same magic and version fields.
"""

from __future__ import annotations

import errno
import fcntl
import glob
import os
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from batchmill import _core
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.storage.drafts import Draft, hidden_prefix, mode_for_derived
from batchmill.streams.encoding import Part, decode, encode

MAGIC = b"batchmill cache\0"
VERSION = 2

_PREFIX = struct.Struct("<16sI")
_END = struct.Struct("<16sQ")
_FRAME_HEAD, _FRAME_FOOT = 12, 4
_END_FRAME = _FRAME_HEAD + _END.size + _FRAME_FOOT


def holds_cache(path: str) -> bool:
    """Whether a cache is there, sound or not. Raises if anything else with contents is."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return False
    if stat.S_ISREG(status.st_mode):
        if status.st_size == 0:
            return False
        with open(path, "rb") as file:
            # The magic at either end is enough, so that a damaged cache is still recognised.
            end = max(0, status.st_size - _END_FRAME)
            for frame, expected in [(0, MAGIC), (end, _END.pack(MAGIC, end))]:
                file.seek(frame + _FRAME_HEAD)
                if file.read(len(expected)) == expected:
                    return True
    raise FileExistsError(
        errno.EEXIST, "This is not a batchmill cache and is left alone; cache elsewhere", path
    )


class CacheReader:
    """An open cache with a sound header and end. It stays readable if the file is replaced."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file = _core.File(os.fsencode(path))
        header, self._first = _core.read_frame(self._file, 0)
        if header.size < _PREFIX.size or header[: len(MAGIC)].tobytes() != MAGIC:
            raise CorruptDataError(f"{path}, byte 0: the cache's header record is missing")
        self.version = version = _PREFIX.unpack_from(header.data)[1]
        if version > VERSION:
            raise UnsupportedError(
                f"{path} is a cache of version {version}, and this release of batchmill reads up "
                f"to version {VERSION}. Upgrade batchmill, or cache elsewhere."
            )
        self.digest = header[_PREFIX.size :].tobytes()
        self._end = max(self._first, self._file.size - _END_FRAME)
        if _core.read_frame(self._file, self._end)[0].tobytes() != _END.pack(MAGIC, self._end):
            raise CorruptDataError(f"{path}, byte {self._end}: the cache's end record is missing")

    def verify(self) -> None:
        _core.verify_frames(self._file)

    def __iter__(self) -> Iterator[Any]:
        file, offset = self._file, self._first
        while offset < self._end:
            payload, following = _core.read_frame(file, offset)
            try:
                item = decode(payload)
            except (ImportError, MemoryError):
                raise
            except Exception as error:  # NumPy and torch refuse bad arguments in many ways.
                raise CorruptDataError(
                    f"{self._path}, byte {offset}: this record is no cached item ({error!r})"
                ) from error
            offset = following
            yield item


class CacheWriter:
    """Writes beside `path`, where the file appears whole at `commit`, or never."""

    def __init__(self, path: str, digest: bytes, sources: list[str]) -> None:
        os.makedirs(folder := os.path.dirname(path), exist_ok=True)
        _remove_orphans(hidden_prefix(path))
        self._draft = Draft(path, mode_for_derived(sources, folder))
        try:
            with suppress(OSError):  # Without locks, orphans are merely never removed.
                fcntl.flock(self._draft.file, fcntl.LOCK_EX)
            self._write([_PREFIX.pack(MAGIC, VERSION), digest])
        except BaseException:
            self.close()
            raise

    def append(self, item: Any) -> None:
        self._write(encode(item))

    def commit(self) -> None:
        self._write([_END.pack(MAGIC, self._draft.file.tell())])
        holds_cache(self._draft.path)  # Something else may have been put there during the pass.
        self._draft.commit()

    def close(self) -> None:
        self._draft.close()

    def _write(self, parts: list[Part]) -> None:
        if not self._draft.is_ours:
            raise RuntimeError("this iterator was started before a fork; call iter() again")
        head, foot = _core.frame(parts)
        self._draft.write([head, *parts, foot])


def _remove_orphans(prefix: str) -> None:
    """Removes what killed processes left. A live writer locks its file before it writes."""
    for path in glob.glob(glob.escape(prefix) + "[0-9a-f]" * 16 + ".partial"):
        with suppress(OSError):
            if holds_cache(path):
                with open(path, "r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    os.unlink(path)
