"""Opens an HDF5 file for as long as it takes to describe it, and walks its groups."""

import contextlib
import errno
import io
from collections.abc import Iterator
from typing import Any

from batchmill import _core
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.sources.arrays.tables import join

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MAX_DEPTH = 64
_MAX_PATHS = 1 << 20
# libhdf5 passes a damaged address on to the system.
_FROM_BAD_ADDRESS = (None, 0, errno.EINVAL, errno.EOVERFLOW, errno.EFBIG)
_FROM_H5PY = (RuntimeError, LookupError, ValueError, TypeError, OverflowError, AssertionError)


def is_hdf5(stream: io.FileIO) -> bool:
    """The signature comes first, or after a user block of 512 bytes times a power of two."""
    offset = 0
    while True:
        stream.seek(offset)
        found = stream.read(len(_SIGNATURE))
        if found == _SIGNATURE or len(found) < len(_SIGNATURE):
            return found == _SIGNATURE
        offset = max(512, 2 * offset)


@contextlib.contextmanager
def opened(file: _core.File, place: str | None = None) -> Iterator[Any]:
    """The `h5py.File`. Whatever h5py raises over damage becomes a `CorruptDataError`."""
    import h5py

    try:
        with h5py.File(file.location, "r") as root:
            if root.mode != "r":
                raise UnsupportedError(f"{file.path}: it is still open for writing. Close it first")
            yield root
    except BlockingIOError as error:
        cause = "A writer has this HDF5 file locked; let it close the file first"
        raise BlockingIOError(error.errno, cause, file.path) from error
    except (OSError, *_FROM_H5PY) as error:
        if isinstance(error, OSError) and error.errno not in _FROM_BAD_ADDRESS:
            raise
        raise CorruptDataError(
            f"{place or file.path}: it is cut short, damaged or not HDF5: {error}"
        ) from error


def text(value: Any) -> str:
    """A name or a string attribute, which h5py gives as text or as bytes."""
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)


def walk(file: _core.File, group: Any, prunes: Any = None) -> Iterator[tuple[str, Any]]:
    """The path and the object of everything below `group`; None for a link that leads nowhere.

    It does not enter a group that contains itself, nor one for which `prunes` is true.
    """
    import h5py

    stack: list[tuple[str, Any, tuple[Any, ...]]] = [("", group, (group.id,))]
    count = 0
    while stack:
        prefix, parent, ancestors = stack.pop()
        for name in parent:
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


def follow(group: Any, name: str | bytes) -> Any:
    """The object with this name, or None if no link or a dangling one has it. Damage raises."""
    import h5py

    try:
        return group[name]
    except KeyError:
        if isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise
        return None
