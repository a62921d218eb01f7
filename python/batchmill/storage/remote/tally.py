"""The checksums of a remote zip file's members, from the pieces that are fetched anyway."""

import bisect
from collections.abc import Iterable

from batchmill import _core
from batchmill.storage.stored_bytes import StoredBytes, is_sound, mismatch

_HEADER = 4096  # What is fetched only for the sake of a checksum.


class Tally:
    """Adds up the checksums of a remote file's members from whatever pieces are fetched."""

    def __init__(self) -> None:
        self._sums: dict[int, _Sum | _Deflated] = {}  # By offset.
        self._offsets: list[int] = []
        self.unfinished: set[int] = set()  # Those of the members that are not known to be sound.

    def watch(self, members: Iterable[StoredBytes]) -> None:
        self._sums = {m.offset: (_Deflated if m.filters else _Sum)(m) for m in members} | self._sums
        self._offsets = sorted(self._sums)
        self.unfinished = {at for at, each in self._sums.items() if not each.is_sound}

    def add(self, offset: int, data: memoryview) -> list[tuple[int, int]]:
        """Raises for a piece of a damaged member. Gives the few bytes that would finish one."""
        offsets, lacking = self._offsets, []
        first = max(0, bisect.bisect_right(offsets, offset) - 1)
        for at in offsets[first : bisect.bisect_left(offsets, offset + len(data))]:
            lacking += self._sums[at].add(offset, data)
            if self._sums[at].is_sound:
                self.unfinished.discard(at)
        return lacking


class _Deflated:
    """It can only be inflated from its start, so it is always fetched whole."""

    def __init__(self, member: StoredBytes) -> None:
        self._member, self.is_sound = member, False

    def add(self, offset: int, data: memoryview) -> list[tuple[int, int]]:
        start, size = self._member.offset - offset, self._member.stored_size
        if not self.is_sound and 0 <= start <= len(data) - size:
            if not is_sound(self._member, [data[start : start + size]], _core.Stop()):
                raise mismatch(self._member)
            self.is_sound = True
        return []


class _Sum:
    def __init__(self, member: StoredBytes) -> None:
        self._member, self._crc = member, 0
        self._end = member.offset + member.size
        self._gaps = [(member.offset, self._end)]  # Each one's start and end, ascending.
        self._left = member.size

    @property
    def is_sound(self) -> bool:
        return not self._left and self._crc == self._member.crc32

    def add(self, offset: int, data: memoryview) -> list[tuple[int, int]]:
        gaps, end = self._gaps, offset + len(data)
        if offset >= self._end:
            return []
        first = bisect.bisect_right(gaps, offset, key=lambda gap: gap[1])
        last = bisect.bisect_left(gaps, end, key=lambda gap: gap[0])
        rest = []
        for low, high in gaps[first:last]:
            start, stop = max(low, offset), min(high, end)
            self._crc ^= _core.crc32_share(data[start - offset : stop - offset], self._end - stop)
            self._left -= stop - start
            rest += [gap for gap in ((low, start), (stop, high)) if gap[0] < gap[1]]
        gaps[first:last] = rest
        if not gaps and self._crc != self._member.crc32:
            raise mismatch(self._member)
        # Every piece waits for the verdict from here on, also one that was counted before: the
        # same piece of the next epoch may have come first.
        is_nearly_whole = len(gaps) == 1 and self._left <= min(_HEADER, self._member.size // 2)
        return [(low, high - low) for low, high in gaps] if is_nearly_whole else []
