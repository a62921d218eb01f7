"""The `cache` stage, in memory and in a file."""

from __future__ import annotations

import hashlib
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, Protocol

from batchmill.base.messages import warn
from batchmill.errors import CorruptDataError
from batchmill.streams.cache_file import CacheReader, CacheWriter, holds_cache
from batchmill.streams.encoding import encode
from batchmill.streams.epochs import Cursor
from batchmill.streams.nests import deep_copy
from batchmill.streams.recipes import recipe_of
from batchmill.streams.stage import Follower, Items, Stage


class _Writer(Protocol):
    def append(self, item: Any) -> None: ...
    def commit(self) -> None: ...
    def close(self) -> None: ...


class _Cache(Follower):
    def __init__(self, upstream: Stage) -> None:
        super().__init__(upstream)
        self.resumable = self.shuffled = self.cuts_short = False
        self.draws, self.epochs_per_pass = "", 1

    @abstractmethod
    def _stored(self, share: str) -> Iterable[Any] | None: ...

    @abstractmethod
    def _writer(self, share: str) -> _Writer: ...

    def items(self, cursor: Cursor) -> Items:
        if cursor.step or cursor.history:
            yield from self.upstream.items(cursor)  # A cache cannot resume mid-epoch.
            return
        share = f".rank{cursor.rank}of{cursor.world_size}" if cursor.world_size > 1 else ""
        share += f".worker{cursor.worker}of{cursor.workers}" if cursor.workers > 1 else ""
        stored = self._stored(share)
        last = self.length() if cursor.workers == 1 else None
        for count, item in enumerate(self._fill(cursor, share) if stored is None else stored, 1):
            yield item, (cursor, 0, count == last)

    def _fill(self, cursor: Cursor, share: str) -> Iterator[Any]:
        # Always epoch 0: shares that were filled at different times must still fit together.
        first = replace(cursor.at_start_of(0), rounds=0, skip=cursor.worker)
        length = self.length()
        last = None if length is None else len(range(first.skip, length, first.workers))
        with closing(self._writer(share)) as writer, closing(self.upstream.items(first)) as items:
            for count, (item, _) in enumerate(items, 1):
                writer.append(item)
                if count == last:
                    # Trainers stop after len() items, so commit before yielding the last one.
                    if next(items, None) is not None:
                        raise ValueError(f"the stream has more items than its length of {length}")
                    writer.commit()
                    yield item
                    return
                yield item
            writer.commit()


class MemoryCache(_Cache):
    def __init__(self, upstream: Stage) -> None:
        super().__init__(upstream)
        self._shares: dict[str, list[Any]] = {}

    def _stored(self, share: str) -> Iterable[Any] | None:
        return map(deep_copy, self._shares[share]) if share in self._shares else None

    def _writer(self, share: str) -> _Writer:
        return _MemoryWriter(self._shares, share)


class _MemoryWriter:
    def __init__(self, shares: dict[str, list[Any]], share: str) -> None:
        self._shares = shares
        self._share = share
        self._items: list[Any] = []

    def append(self, item: Any) -> None:
        self._items.append(deep_copy(item))

    def commit(self) -> None:
        self._shares[self._share] = self._items

    def close(self) -> None:
        self._items = []


class FileCache(_Cache):
    def __init__(self, upstream: Stage, path: str | os.PathLike[str], key: object) -> None:
        super().__init__(upstream)
        self._path = os.path.realpath(os.fsdecode(path))
        self._key = _digest(os.fspath(key) if isinstance(key, os.PathLike) else key)
        self._has_key = key is not None
        self._digests: dict[str, bytes] = {}  # Kept, as data in memory is hashed whole.
        # The status and the reader of the file last verified, reused while it is unchanged.
        self._verified: tuple[object, CacheReader] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_verified": None}

    def signature(self) -> list[object]:
        return [*super().signature(), "cache", self._key]

    def ingredients(self) -> list[object]:
        return [] if self._has_key else super().ingredients()

    def identity(self) -> str:
        """Of the whole stream."""
        return hashlib.sha256(self._digest("")).hexdigest()[:32]

    def _digest(self, share: str) -> bytes:
        if share not in self._digests:
            contents = recipe_of([self.root.fingerprint(), self.ingredients()])
            self._digests[share] = _digest([self.signature(), share]) + contents
        return self._digests[share]

    def _is_current(self, reader: CacheReader, share: str) -> bool:
        """A file of version 1 has only the first digest, so it cannot vouch for any function."""
        if reader.version == 1:
            return self._digest(share).startswith(reader.digest) and not self.ingredients()
        return reader.digest == self._digest(share)

    def _stored(self, share: str) -> Iterable[Any] | None:
        path = self._path + share
        verified, self._verified = self._verified, None
        if not holds_cache(path):
            return None
        status = os.stat(path)
        version = (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if verified is None or verified[0] != version:
            try:
                reader = CacheReader(path)
                if not self._is_current(reader, share):
                    return None
                reader.verify()
            except CorruptDataError as error:
                warn(f"This epoch is slower, as it rebuilds a damaged cache: {error}")
                return None
            verified = (version, reader)
        self._verified = verified
        return self._replay(verified[1])

    def _replay(self, reader: CacheReader) -> Iterator[Any]:
        try:
            yield from reader
        except CorruptDataError:
            self._verified = None
            raise

    def _writer(self, share: str) -> _Writer:
        return CacheWriter(self._path + share, self._digest(share), self.root.paths())


def _digest(value: object) -> bytes:
    return hashlib.sha256(b"".join(encode(value))).digest()
