"""Very many small objects, read as if they lay end to end in one file."""

import bisect
import itertools
import os

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.storage.access import Access
from batchmill.storage.remote.client import Stat
from batchmill.storage.remote.event_loop import together
from batchmill.storage.remote.file import RemoteFile, RemoteObject, get_unchanged
from batchmill.storage.remote.objects import Seen
from batchmill.storage.urls import address_of, shown


class _Joined:
    def __init__(self, objects: list[Seen]) -> None:
        self._objects = [seen._replace(head=b"") for seen in objects if seen.stat.size]
        self._bounds = [0, *itertools.accumulate(seen.stat.size for seen in self._objects)]
        self.stat = Stat(self._bounds[-1], "")

    async def get(
        self, key: str, name: str, span: tuple[int, int] | None, counts: _core.FetchCounts
    ) -> tuple[Stat, memoryview]:
        span = span or (0, self.stat.size)
        first = bisect.bisect_right(self._bounds, span[0]) - 1
        numbers = range(first, bisect.bisect_left(self._bounds, span[1]))
        parts = await together(self._part(number, span, counts) for number in numbers)
        return self.stat, memoryview(b"".join(parts))

    async def _part(self, at: int, span: tuple[int, int], counts: _core.FetchCounts) -> memoryview:
        (url, client, stat, _), start = self._objects[at], self._bounds[at]
        own = (max(span[0] - start, 0), min(span[1] - start, stat.size))
        stored = RemoteObject(client, address_of(url).key, shown(url), stat, "")
        return await get_unchanged(stored, own, counts)


def joined_file(path: str, objects: list[Seen], access: Access) -> RemoteFile:
    joined = _Joined(objects)
    identity = digest([(o.url, o.stat.size, o.stat.tag or os.urandom(16)) for o in objects])
    stored = RemoteObject(joined, "", path, joined.stat, identity)
    return RemoteFile(stored, access)
