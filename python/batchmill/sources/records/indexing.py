"""Finding the records of many files, with the cache and with other ranks' help."""

import time
from collections.abc import Callable, Sequence

from batchmill import _core
from batchmill.base.progress import map_files
from batchmill.storage.files import cost_of
from batchmill.storage.index_cache import CacheEntry

# Below these sizes a file is scanned quicker than its index is looked up. A data set of very many
# files is held to the higher one, so that it does not litter the cache.
_CACHED_FROM = 2 << 10
_CACHED_FROM_AMONG_MANY = 256 << 10
_MANY_FILES = 1000

# Another process's claim is respected for as long as a slow disk would need for the file.
_PATIENCE_SECONDS = 10.0
_SLOW_BYTES_PER_SECOND = 10e6


def index_files(
    files: Sequence[_core.File],
    framing: _core.Framing,
    framing_key: object,
    skip: bool,
    listing: Callable[[_core.File], _core.Framing | None] | None = None,
) -> list[_core.RecordIndex]:
    """Each file's index. `framing_key` tells framings apart in the cache; None bypasses it.

    `listing` may give a framing that knows a file's records without reading it.
    """
    smallest = _CACHED_FROM if len(files) <= _MANY_FILES else _CACHED_FROM_AMONG_MANY
    indexes: dict[_core.File, _core.RecordIndex] = {}
    deadline = float("inf")

    def index_unless_claimed(file: _core.File, stop: _core.Stop) -> None:
        if framing_key is None or cost_of(file) < smallest:
            indexes[file] = _core.scan(file, framing, skip, stop)
            return
        entry = CacheEntry(file, (framing_key, skip), framing.checks_frames)
        index = entry.load()
        if index is None:
            with entry.claim() as claimed:
                if not claimed and time.monotonic() < deadline:
                    return
                if (index := entry.load()) is None:
                    finder = (listing and listing(file)) or framing
                    index = _scan_and_store(file, finder, skip, stop, entry)
        indexes[file] = index

    pending = list(files)
    while True:
        map_files(index_unless_claimed, pending, [cost_of(file) for file in pending], "Indexing")
        pending = [file for file in pending if file not in indexes]
        if not pending:
            return [indexes[file] for file in files]
        patience = _PATIENCE_SECONDS + max(file.size for file in pending) / _SLOW_BYTES_PER_SECOND
        deadline = min(deadline, time.monotonic() + patience)
        time.sleep(0.02)


def _scan_and_store(
    file: _core.File, framing: _core.Framing, skip: bool, stop: _core.Stop, entry: CacheEntry
) -> _core.RecordIndex:
    index = _core.scan(file, framing, skip, stop)
    if not entry.store(index) or index.blocks <= 1:
        return index
    # Inflate windows are large, so they are read back as a mapping and not kept in memory.
    del index
    return entry.load() or _core.scan(file, framing, skip, stop)
