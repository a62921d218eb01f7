"""One version of one remote object, as a file that Python and the core can read."""

import asyncio
import errno
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.errors import CorruptDataError, Error
from batchmill.storage.access import Access
from batchmill.storage.manifest import PAGE, Published
from batchmill.storage.remote.client import Stat
from batchmill.storage.remote.event_loop import run, together
from batchmill.storage.remote.fetcher import serve
from batchmill.storage.remote.tally import Tally
from batchmill.storage.stored_bytes import StoredBytes

T = TypeVar("T")
Extents: TypeAlias = list[tuple[int, int]]  # Each one's offset and size.

_LARGEST_REQUEST = 8 << 20
_REQUESTS_PER_FILL = 16
# Metadata is read in at least this size, since more of it usually follows. What is larger than
# the second is data, and is not kept.
_LEAST_READ, _LARGEST_KEPT = 16 << 10, 256 << 10


class Getter(Protocol):
    async def get(
        self, key: str, name: str, span: tuple[int, int] | None, counts: _core.FetchCounts
    ) -> tuple[Stat, memoryview]: ...


class RemoteObject(NamedTuple):
    client: Getter
    key: str
    path: str  # Its URL, as it may be shown.
    stat: Stat
    identity: str  # Differs between any two objects or versions.


async def get_unchanged(
    stored: RemoteObject, span: tuple[int, int], counts: _core.FetchCounts
) -> memoryview:
    try:
        # Some servers answer a range that covers everything as if there were none.
        asked = None if span == (0, stored.stat.size) else span
        found, data = await stored.client.get(stored.key, stored.path, asked, counts)
        if stored.stat.is_same(found):
            return data
    except OSError as error:
        if error.errno != errno.ERANGE:
            raise
    raise CorruptDataError(
        f"{stored.path}: the object was replaced after it was opened. Open the source again to "
        "read what is there now"
    )


class RemoteFile(_core.File):
    """While it is being opened, it keeps the pages of metadata that are read. `published` may
    supply them; they are then compared with the object before anything else of it is read."""

    def __init__(
        self, stored: RemoteObject, access: Access, published: Published | None = None
    ) -> None:
        self.stored, self.published = stored, published
        self._access = Access(cache=access.cache, opened_ns=access.opened_ns)
        self._shelf = (
            access.cache._shelf(stored.identity, stored.stat.size) if access.cache else None
        )
        super().__init__(os.fsencode(stored.path), stored.stat.size, self._shelf)
        self._tally = Tally()
        self.pages_read: set[int] = set()
        self._pages = published.pages() if published else {}
        self._unconfirmed: tuple[list[int], str] | None = None
        self._confirming = asyncio.Lock()
        if published and self._pages and not (published.tag and published.tag == stored.stat.tag):
            self._unconfirmed = (sorted(self._pages), _digest_of(self._pages))
        self._trust_shelf()
        serve(self)

    def __reduce__(self) -> tuple[Any, ...]:
        records = self.published if self.published and self.published.records else None
        return RemoteFile, (self.stored, self._access, records), (self._unconfirmed,)

    def __setstate__(self, state: tuple[Any]) -> None:
        (self._unconfirmed,) = state
        self._trust_shelf()

    def watch(self, members: list[StoredBytes]) -> None:
        """Compares their checksums, once all of one has been read."""
        self._tally.watch(members)
        self._trust_shelf()

    def _trust_shelf(self) -> None:
        """The core reads the disk cache by itself, once nothing here is left to check."""
        if self._shelf:
            self._shelf.set_direct(not self._unconfirmed and not self._tally.unfinished)

    @property
    def version(self) -> tuple[str, int, int]:
        return self.path, self.size, int(self.stored.identity, 16)

    def check(self) -> None:
        """Every request does that."""

    def release(self) -> None:
        self._pages, self.pages_read = {}, set()
        if self.published and not self.published.records:
            self.published = None

    def opening(self, describe: Callable[[], T], will_fetch: Callable[[T], bool]) -> T:
        """Gives `describe()`. `will_fetch` tells whether each of its rows takes a fetch."""
        try:
            described = describe()
            if will_fetch(described) or run(self._is_as_published):
                return described
        except Error:
            if run(self._is_as_published):
                raise
        self._pages, self._unconfirmed, self.published = {}, None, None
        return describe()

    def at(self, offset: int, size: int, *, keep: bool = True) -> bytes:
        """These bytes, or as many as there are."""
        size = min(size, self.size - offset)
        if size <= 0 or offset < 0:
            return b""
        if not keep or size > _LARGEST_KEPT:
            return bytes(run(self.read, offset, size))
        pages, numbers = self._pages, self._numbers(offset, size)
        if not all(number in pages for number in numbers):
            pages = self.load([(offset, max(size, _LEAST_READ))])
        self.pages_read.update(numbers)
        return b"".join(pages[number] for number in numbers)[offset % PAGE :][:size]

    def load(self, extents: Extents) -> dict[int, bytes]:
        """Has these bytes at hand after one round trip. Gives all the pages that are."""
        pages = self._pages
        absent = {n for extent in extents for n in self._numbers(*extent) if n not in pages}
        if absent:
            pages |= run(self._read_pages, sorted(absent), self.fill, _core.FetchCounts())
        return pages

    def remember(self, head: bytes) -> None:
        """Takes the first bytes, which came with the answer to another question."""
        if not self._pages:
            self._pages = dict(_as_pages(0, head))

    def read_all(self, extents: Extents) -> list[bytes]:
        return list(map(bytes, run(together, (self.read(*each) for each in extents))))

    async def read(self, offset: int, size: int) -> bytearray:
        out = bytearray(size)
        await self.fill(offset, memoryview(out), _core.FetchCounts())
        return out

    async def fill(self, offset: int, out: memoryview, counts: _core.FetchCounts) -> None:
        if self._unconfirmed and not await self._is_as_published(counts):
            raise CorruptDataError(
                f"{self.path}: it is not the file that the published index describes. Publish the "
                "index again, and open the source again"
            )
        await self._fill(offset, out, counts)
        for start, size in self._tally.add(offset, out):
            await self.fill(start, memoryview(bytearray(size)), counts)
        self._trust_shelf()

    async def _is_as_published(self, counts: _core.FetchCounts | None = None) -> bool:
        async with self._confirming:
            if self._unconfirmed and self._unconfirmed[0]:
                numbers, expected = self._unconfirmed
                pages = await self._read_pages(numbers, self._fill, counts or _core.FetchCounts())
                self._unconfirmed = None if _digest_of(pages) == expected else ([], expected)
        return self._unconfirmed is None

    async def _read_pages(
        self, numbers: list[int], fill: Any, counts: _core.FetchCounts
    ) -> dict[int, bytes]:
        runs = {
            first: bytearray(min(end * PAGE, self.size) - first * PAGE)
            for first, end in _runs(numbers)
        }
        await together(fill(first * PAGE, memoryview(out), counts) for first, out in runs.items())
        return dict(page for first, out in runs.items() for page in _as_pages(first, bytes(out)))

    async def _fill(self, offset: int, out: memoryview, counts: _core.FetchCounts) -> None:
        shelf, cache = self._shelf, self._access.cache
        if not shelf or not cache:
            return await self._download(offset, out, counts)
        start, end = offset - offset % _core.GRAIN, offset + len(out)
        end = min(end + -end % _core.GRAIN, self.size)
        whole = out if end - start == len(out) else memoryview(bytearray(end - start))
        gaps = await asyncio.to_thread(shelf.take, start, whole)
        counts.cache_hits += sum(size for _, size in gaps) < len(whole)
        pieces = {at: whole[at - start :][:size] for at, size in gaps}
        if pieces:
            await together(self._download(at, piece, counts) for at, piece in pieces.items())
            await asyncio.to_thread(cache._put, shelf, pieces, self._access.opened_ns)
        if whole is not out:
            out[:] = whole[offset - start :][: len(out)]

    async def _download(self, offset: int, out: memoryview, counts: _core.FetchCounts) -> None:
        starts = iter(range(0, len(out), _LARGEST_REQUEST))

        async def take_turns() -> None:
            for start in starts:
                end = min(start + _LARGEST_REQUEST, len(out))
                data = await get_unchanged(self.stored, (offset + start, offset + end), counts)
                out[start:end] = data
                counts.bytes += len(data)

        if len(out) <= _LARGEST_REQUEST:
            await take_turns()
        else:
            await together(take_turns() for _ in range(_REQUESTS_PER_FILL))

    def _numbers(self, offset: int, size: int) -> range:
        return range(offset // PAGE, -(-min(offset + size, self.size) // PAGE))


def _runs(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The start and the end of each run of consecutive ones."""
    for _, group in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        members = [number for _, number in group]
        yield members[0], members[-1] + 1


def _as_pages(first: int, data: bytes) -> Iterator[tuple[int, bytes]]:
    return enumerate((data[at : at + PAGE] for at in range(0, len(data), PAGE)), first)


def _digest_of(pages: dict[int, bytes]) -> str:
    return digest(np.frombuffer(b"".join(pages[n] for n in sorted(pages)), np.uint8))
