"""Arrays that pickle as their place in a file, when they are a mapping of one."""

import os
import re
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from batchmill.errors import CorruptDataError

_WORTH_A_PLACE = 1 << 16
# Start, end, whether it is private or shared, offset, inode and path.
_MAPPING = re.compile(rb"^(\w+)-(\w+) ...([ps]) (\w+) \S+ (\d+) +(/.*)$", re.MULTILINE)
_OWN_PAGES = re.compile(rb"^(?:Anonymous|Swap): +(\d+) kB", re.MULTILINE)


class _Place(NamedTuple):
    path: str
    stamp: tuple[int, int]
    offset: int  # Of the first item.


class Mappable(np.ndarray):
    """A view whose pickle holds the data only if no file does."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        values = np.asarray(self)
        place = _place_of(values)
        if place is None:
            return mappable, (values,)
        return _map_again, (place, values.dtype, values.shape, values.strides)


def mappable(values: np.ndarray) -> np.ndarray:
    return values.view(Mappable)


def _map_again(place: _Place, dtype: Any, shape: Any, strides: Any) -> np.ndarray:
    if _stamp(os.stat(place.path)) != place.stamp:
        raise CorruptDataError(
            f"{place.path}: the file was changed after a source over its mapping was pickled. To "
            "pickle the data itself, give Arrays a copy: np.array(mapped)"
        )
    whole = np.memmap(place.path, mode="r")
    return mappable(np.ndarray(shape, dtype, whole, place.offset, strides))


def _place_of(values: np.ndarray) -> _Place | None:
    """Asks Linux, since an np.memmap does not know whether its file is still the same one."""
    owners: list[Any] = [values]
    while getattr(owners[-1], "base", None) is not None:
        owners.append(owners[-1].base)
    if values.nbytes < _WORTH_A_PLACE or isinstance(owners[-1], np.ndarray | bytes):
        return None
    first = values.ctypes.data
    reaches = [(size - 1) * step for size, step in zip(values.shape, values.strides, strict=True)]
    low = first + sum(reach for reach in reaches if reach < 0)
    high = first + sum(reach for reach in reaches if reach > 0) + values.itemsize
    try:
        for found in _MAPPING.finditer(_read("/proc/self/maps")):
            start, end, offset = (int(found[group], 16) for group in (1, 2, 4))
            if start <= low and high <= end:
                break
        else:
            return None
        path = os.fsdecode(found[6])
        status = os.stat(path)  # That of a deleted or replaced file ends in " (deleted)".
        if status.st_ino != int(found[5]) or (found[3] == b"p" and _was_written_to(found[1])):
            return None
    except OSError:
        return None
    if path.startswith("/dev/") and not any(isinstance(owner, np.memmap) for owner in owners):
        return None  # Shared memory, whose name goes when its maker is done with it.
    return _Place(path, _stamp(status), offset + first - start)


def _was_written_to(start: bytes) -> bool:
    """Whether this private mapping has pages that its file lacks. Nothing but smaps tells."""
    own = _read("/proc/self/smaps").partition(b"\n" + start + b"-")[2].partition(b"VmFlags")[0]
    return _OWN_PAGES.findall(own) != [b"0", b"0"]


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return b"\n" + file.read()
