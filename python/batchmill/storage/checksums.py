"""The CRC-32s of zip members that are read piece by piece, and so never pass by whole."""

import threading
from collections.abc import Callable, Iterable

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.base.progress import map_files
from batchmill.errors import CorruptDataError
from batchmill.storage.files import read_at
from batchmill.storage.index_cache import CacheEntry
from batchmill.storage.stored_bytes import StoredBytes, is_sound, mismatch

_PIECE = 4 << 20
_WORTH_REMEMBERING = 16 << 20
_CHECKED_AT_ONCE = 1 << 30  # More is checked beside the reading.


class LocalChecks:
    """Checks members of local files, each once on a machine: the index cache remembers it."""

    def __init__(self, on_damage: Callable[[str], None]) -> None:
        """`on_damage` is called on another thread."""
        self._on_damage = on_damage
        self._known: set[tuple[_core.File, int]] = set()
        self._waiting: list[list[StoredBytes]] = []  # By file.
        self._stop = _core.Stop()

    def add(self, members: Iterable[StoredBytes]) -> None:
        by_file: dict[_core.File, list[StoredBytes]] = {}
        for member in members:
            if (member.file, member.offset) not in self._known:
                self._known.add((member.file, member.offset))
                by_file.setdefault(member.file, []).append(member)
        self._waiting = [*self._waiting, *by_file.values()]
        if sum(map(_size, self._waiting)) <= _CHECKED_AT_ONCE:
            self.finish()
        elif by_file:
            work = (list(by_file.values()), self._stop, self._on_damage)
            threading.Thread(None, _check_aside, "batchmill-check", work, daemon=True).start()

    def finish(self) -> None:
        """Takes over from any other thread, and passes over what that has found sound."""
        if waiting := self._waiting:
            self.cancel()
            map_files(_check, waiting, list(map(_size, waiting)), "Checking")
            self._waiting = []

    def cancel(self) -> None:
        self._stop.request()
        self._stop = _core.Stop()


def _size(members: list[StoredBytes]) -> int:
    return sum(member.size for member in members)


def _check_aside(
    files: list[list[StoredBytes]], stop: _core.Stop, on_damage: Callable[[str], None]
) -> None:
    for members in files:
        try:
            _check(members, stop, patient=True)
        except CorruptDataError as error:
            return on_damage(str(error))
        except Exception:  # It was stopped, or reading will meet the same.
            return None


def _check(members: list[StoredBytes], stop: _core.Stop, patient: bool = False) -> None:
    """Of one file. If `patient`, it leaves the file to another process that is at it."""
    if _size(members) < _WORTH_REMEMBERING:
        return compare(members, stop)
    which = digest(sorted(member.offset for member in members))
    entry = CacheEntry(members[0].file, ("checksums", which), checked=False)
    with entry.claim() as claimed:
        if (claimed or not patient) and not entry.load_bytes():
            compare(members, stop)
            entry.store_bytes(b"sound")
    return None


def compare(members: Iterable[StoredBytes], stop: _core.Stop, place: str = "") -> None:
    for member in members:
        starts = range(0, member.stored_size, _PIECE)
        pieces = (
            read_at(member.file, member.offset + at, min(_PIECE, member.stored_size - at))
            for at in starts
        )
        if not is_sound(member, pieces, stop):
            raise mismatch(member, place)
