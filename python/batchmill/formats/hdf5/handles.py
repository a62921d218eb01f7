"""Handles on HDF5 files that are in nobody's way, and the few that stay open between batches."""

import atexit
import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from batchmill import _core
from batchmill.storage.files import as_remote

MOST_FILES = 32
REMOTE_NAME = b"<remote>"  # What libhdf5 calls any remote file.


@dataclass(slots=True)
class _Held:
    root: Any
    dataset: Any
    stream: Any = None
    # The files that libhdf5 may have opened for it: by location, their inode and version.
    files: dict[str, tuple[int, Any]] = field(default_factory=dict)


_lock = threading.RLock()
_held: weakref.WeakKeyDictionary[object, _Held] = weakref.WeakKeyDictionary()  # Oldest first.


def detached(location: str) -> Any:
    """An `h5py.File` that takes no lock, and shares nothing with the program's own handles."""
    import h5py

    return h5py.File(h5py.h5f.open(os.fsencode(location), h5py.h5f.ACC_RDONLY, _access()))


@functools.cache
def _access() -> Any:
    """Within a process, libhdf5 joins all handles that one driver has on a file, and refuses those
    whose flags differ. The log driver with nothing to log is the default one by another name."""
    from h5py import h5p

    access = h5p.create(h5p.FILE_ACCESS)
    access.set_fapl_log(b"", 0, 0)
    access.set_file_locking(False, True)
    # After the import of h5py, so that a fork takes our lock before h5py's, as a read does.
    os.register_at_fork(
        before=_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release
    )
    atexit.register(let_go)  # Later on, libhdf5 would close a stream with no Python to do it.
    return access


def _before_fork() -> None:
    _lock.acquire()
    let_go()


@contextlib.contextmanager
def held(owner: object, path: bytes, files: list[_core.File]) -> Iterator[Any]:
    """The dataset at `path` in the first of `files`; reading it may open the others.

    It stays open while `owner` lives, unless newer ones need the descriptors.
    """
    with _lock:
        entry = _held.pop(owner, None) or _Held(None, None)
        try:
            _make_room(entry, files)
            if entry.root is None and (remote := as_remote(files[0])):
                from batchmill.formats.hdf5.remote import RemoteBytes

                _access()  # For what it registers.
                entry.stream = RemoteBytes(remote, describes=False)
            with entry.stream.in_use() if entry.stream else contextlib.nullcontext():
                if entry.root is None:
                    entry.root = (
                        entry.stream.root(REMOTE_NAME)
                        if entry.stream
                        else detached(files[0].location)
                    )
                    entry.dataset = entry.root[path]
                yield entry.dataset
        except BaseException:
            _close(entry)
            raise
        if len(entry.files) > MOST_FILES:
            _close(entry)
        else:
            _held[owner] = entry


def let_go(locations: Collection[str] | None = None) -> None:
    """Closes the datasets that use these files, or all."""
    with _lock:
        for owner, entry in list(_held.items()):
            if locations is None or not entry.files.keys().isdisjoint(locations):
                _close(_held.pop(owner))


def _make_room(entry: _Held, files: list[_core.File]) -> None:
    new = {
        file.location: (-file.key if file.remote else os.stat(file.location).st_ino, file.version)
        for file in files
        if file.location not in entry.files
    }
    if not new:
        return
    entry.files |= new
    # libhdf5 would reuse what it knows of an inode: older metadata, or another name's folder.
    inodes, kept = {inode for inode, _ in new.values()}, set(entry.files)
    for owner, other in reversed(list(_held.items())):
        kept.update(other.files)
        if len(kept) > MOST_FILES or any(
            known[0] in inodes and new.get(location) != known
            for location, known in other.files.items()
        ):
            _close(_held.pop(owner))


def _close(entry: _Held) -> None:
    if entry.dataset is not None:  # Behind an external link, it would outlive the root.
        entry.dataset.id.close()
    if entry.root is not None:
        entry.root.close()
