"""Opens an HDF5 file for as long as it takes to describe it, and walks its groups."""

import contextlib
import errno
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.hdf5.handles import REMOTE_NAME, detached, let_go
from batchmill.sources.arrays.entries import Unreadable, join, text
from batchmill.storage.files import as_remote

_MAX_DEPTH = 64
_MAX_PATHS = 1 << 20
# libhdf5 passes a damaged address on to the system.
_FROM_BAD_ADDRESS = (None, 0, errno.EINVAL, errno.EOVERFLOW, errno.EFBIG)
_FROM_H5PY = (RuntimeError, LookupError, ValueError, TypeError, OverflowError, AssertionError)
# libhdf5 tells these apart from damage only in words.
_OTHER_FLAGS = re.compile("flag values don't match|flag not the same|close degree doesn't match")
_WRITE_FLAG = re.compile("already open for write|not already open for SWMR writing")
_BEYOND_LIBRARY = re.compile(
    "bad (superblock )?version number|unknown datatype class|driver should be used|"
    "conversion path|is not registered|from NULL pointer"
)
ELSEWHERE = (
    "its values lie in other files, which are not followed over a network. Open those by their own "
    "URLs, or copy all to a local disk"
)
_NEWER = "this libhdf5 cannot read it ({}). Upgrade h5py, or write it again in an older format"


@contextlib.contextmanager
def opened(file: _core.File, place: str | None = None) -> Iterator[Any]:
    """The `h5py.File`, unless a writer has it."""
    if remote := as_remote(file):
        from batchmill.formats.hdf5.remote import RemoteBytes

        stream = RemoteBytes(remote, describes=True)
        with stream.in_use(), explained(file, place), stream.root(REMOTE_NAME) as root:
            yield root
        return
    let_go()  # libhdf5 would reuse what they know of a file that has been rewritten since.
    with explained(file, place), _without_writer(file), detached(file.location) as root:
        yield root


@contextlib.contextmanager
def explained(file: _core.File, place: str | None = None) -> Iterator[None]:
    """Whatever h5py raises over damage becomes a `CorruptDataError`, and nothing else does."""
    place = place or file.path
    try:
        yield
    except BlockingIOError as error:
        cause = "A writer has this HDF5 file locked; let it close the file first"
        raise BlockingIOError(error.errno, cause, error.filename or file.path) from error
    except (OSError, *_FROM_H5PY) as error:
        if isinstance(error, OSError) and error.errno not in _FROM_BAD_ADDRESS:
            raise
        if _WRITE_FLAG.search(str(error)):
            raise UnsupportedError(
                f"{place}: it is marked as open for writing. Let the writer close it; if that has "
                "died, run h5clear -s on the file"
            ) from error
        if _BEYOND_LIBRARY.search(str(error)):
            raise UnsupportedError(f"{place}: {_NEWER.format(error)}") from error
        raise CorruptDataError(f"{place}: it is cut short, damaged or not HDF5: {error}") from error


@contextlib.contextmanager
def _without_writer(file: _core.File) -> Iterator[None]:
    """Takes the lock of an ordinary reader, unless this process has it open in another way."""
    from h5py import h5f

    try:
        handles = [h5f.open(os.fsencode(file.location), h5f.ACC_RDONLY)]
    except OSError as error:
        if not _OTHER_FLAGS.search(str(error)):
            raise
        handles = [
            handle
            for handle in h5f.get_obj_ids(types=h5f.OBJ_FILE)
            if os.path.exists(handle.name) and os.path.samefile(handle.name, file.location)
        ]
    try:
        if any(handle.get_intent() & h5f.ACC_RDWR for handle in handles):
            raise UnsupportedError(f"{file.path}: it is still open for writing. Close it first")
        yield
    finally:
        handles.clear()  # A traceback would keep them open.


def holder_of(file: _core.File, dataset: Any) -> _core.File:
    """The file with the dataset, which is another one behind an external link."""
    from h5py import h5f

    name = h5f.get_name(dataset.id)
    if name == os.fsencode(file.location) or name == REMOTE_NAME:
        return file
    if file.remote:
        raise UnsupportedError(f"{file.path}: {ELSEWHERE}")
    holder = _core.File(name)
    with explained(holder), _without_writer(holder):
        return holder


def noted(dtype: np.dtype[Any], key: str) -> Any:
    """What h5py keeps beside a dtype, such as "enum" or "vlen"; None if nothing."""
    return dtype.metadata.get(key) if dtype.metadata else None


def walk(file: _core.File, group: Any, prunes: Any = None) -> Iterator[tuple[str, Any]]:
    """The path and the object of everything below `group`, as `follow` gives it.

    It does not enter a group that contains itself, nor one for which `prunes` is true.
    """
    import h5py

    stack: list[tuple[str, Any, tuple[Any, ...]]] = [("", group, (group.id,))]
    count = 0
    while stack:
        prefix, parent, ancestors = stack.pop()
        for name in names_in(parent):
            path, child = join(prefix, text(name)), follow(parent, name)
            count += 1
            if count > _MAX_PATHS or len(ancestors) > _MAX_DEPTH:
                raise UnsupportedError(
                    f"{file.path}: it has over {_MAX_PATHS} objects, or groups over {_MAX_DEPTH} "
                    "deep. Name what to read"
                )
            yield path, child
            if (
                isinstance(child, h5py.Group)
                and child.id not in ancestors
                and not (prunes and prunes(child))
            ):
                stack.append((path, child, (*ancestors, child.id)))


def names_in(group: Any) -> list[Any]:
    import h5py

    # libhdf5 crashes if a read fails while it sorts a large group's names. This reads them.
    names: list[bytes] = []
    group.id.links.iterate(names.append, order=h5py.h5.ITER_NATIVE)
    return list(group) if group.id.get_create_plist().get_link_creation_order() else sorted(names)


def follow(group: Any, name: str | bytes) -> Any:
    """The object with this name: None if no link or a dangling one has it, and `Unreadable` if
    libhdf5 is too old for it or a writer has its file. Damage raises."""
    import h5py

    is_remote = h5py.h5f.get_name(group.id) == REMOTE_NAME
    if is_remote and isinstance(group.get(name, getlink=True), h5py.ExternalLink):
        return Unreadable(ELSEWHERE)  # libhdf5 would take this same stream for the other file.
    try:
        # group[name] also looks up the file and its mode, for every dataset.
        found = h5py.h5o.open(group.id, name.encode() if isinstance(name, str) else name)
    except KeyError as error:
        if _BEYOND_LIBRARY.search(str(error)):
            return Unreadable(_NEWER.format(error.args[0]))
        if _WRITE_FLAG.search(str(error)):
            return Unreadable("it lies in a file that is open for writing. Close that first")
        if isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise
        return None
    if isinstance(found, h5py.h5d.DatasetID):
        return h5py.Dataset(found, readonly=True)
    return h5py.Group(found) if isinstance(found, h5py.h5g.GroupID) else h5py.Datatype(found)
