"""The other files that a virtual or external dataset takes its values from.

libhdf5 reads whatever is missing there as the fill value, so all of it is looked for here first.
"""

import errno
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from batchmill import _core
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.hdf5.file import ELSEWHERE, follow, holder_of, opened
from batchmill.formats.hdf5.selections import holds, series_of
from batchmill.formats.hdf5.storage import filters_of
from batchmill.sources.arrays.entries import Unreadable

_MAX_DEPTH = 16
_GAP = 32  # How far past the end of a numbered series to look for more of it.


@dataclass(slots=True)
class Loan:
    """What the rows from `start` to `stop` need."""

    start: int
    stop: int
    files: list[_core.File]
    filters: dict[int, str]


def loans(place: str, file: _core.File, dataset: Any) -> list[Loan]:
    """Raises unless all the dataset's values are there. `file` holds the dataset."""
    if file.remote and (dataset.is_virtual or dataset.external):
        raise UnsupportedError(f"{place}: {ELSEWHERE}")
    return _Search(place).loans(file, dataset, 0)


def surroundings() -> tuple[str | None, ...]:
    """What decides where libhdf5 finds those files."""
    return os.getcwd(), *(os.environ.get(f"HDF5_{use}_PREFIX") for use in ("VDS", "EXT", "EXTFILE"))


class _Home(NamedTuple):
    """Where a virtual dataset is: its file, its prefix for sources, and how deep it nests."""

    file: _core.File
    prefix: str
    depth: int


@dataclass(slots=True)
class _Source:
    label: str
    shape: tuple[int, ...]
    files: list[_core.File]
    filters: dict[int, str]


class _Search:
    def __init__(self, place: str) -> None:
        self._place = place
        self._sources: dict[tuple[str, str], _Source | None] = {}

    def loans(self, file: _core.File, dataset: Any, depth: int) -> list[Loan]:
        if depth > _MAX_DEPTH:
            raise UnsupportedError(
                f"{self._place}: its virtual sources form a loop, or nest over {_MAX_DEPTH} deep"
            )
        if not dataset.is_virtual:
            return list(self._external(dataset))
        plist, shape = dataset.id.get_create_plist(), dataset.shape
        prefix = os.fsdecode(dataset.id.get_access_plist().get_virtual_prefix())
        return [
            loan
            for index in range(plist.get_virtual_count())
            for loan in self._mapping(_Home(file, prefix, depth), shape, plist, index)
        ]

    def _missing(self, name: str) -> FileNotFoundError:
        cause = f"{self._place} takes data from a missing file"
        return FileNotFoundError(errno.ENOENT, cause, name)

    def _external(self, dataset: Any) -> Iterator[Loan]:
        if not (pieces := dataset.external):
            return
        prefix = os.fsdecode(dataset.id.get_access_plist().get_efile_prefix())
        row = dataset.id.get_type().get_size() * math.prod(dataset.shape[1:])
        at, total = 0, row * math.prod(dataset.shape[:1])
        for name, offset, room in pieces:
            if not (size := min(room, total - at)):
                continue
            path = os.path.join(prefix, os.fsdecode(name))
            if not os.path.exists(path):
                raise self._missing(os.path.abspath(path))
            file = _core.File(os.fsencode(path))
            if file.size < offset + size:
                raise CorruptDataError(
                    f"{self._place}: its external file {path} is cut short: it has {file.size} "
                    f"bytes of {offset + size}"
                )
            yield Loan(at // row, -(-(at + size) // row), [file], {})
            at += size

    def _mapping(
        self, home: _Home, shape: tuple[int, ...], plist: Any, index: int
    ) -> Iterator[Loan]:
        from h5py import h5s

        target = plist.get_virtual_vspace(index)
        if target.get_select_type() == h5s.SEL_NONE:
            return
        names = plist.get_virtual_filename(index), plist.get_virtual_dsetname(index)
        taken, series = plist.get_virtual_srcspace(index), series_of(target)
        if series is None:
            low, high = target.get_select_bounds() if shape else ((0,), (0,))
            source = self._needed(home, names, 0, taken, target.get_select_npoints())
            yield Loan(low[0], high[0] + 1, source.files, source.filters)
        elif series_of(taken):
            source = self._needed(home, names, 0, taken, series.within(shape))
            yield Loan(0, shape[0], source.files, source.filters)
        else:  # Each block has a source of its own, with the block's number in its name.
            starts = range(series.start, shape[series.axis], series.stride)
            size = series.block * series.across
            for number, start in enumerate(starts):
                source = self._needed(home, names, number, taken, size)
                rows = (0, shape[0]) if series.axis else (start, start + series.block)
                yield Loan(*rows, source.files, source.filters)
            # libhdf5 ends the dataset at the first source that it does not find.
            later = range(len(starts) + 1, len(starts) + _GAP)
            if not starts or any(self._source(home, *_numbered(names, n)) for n in later):
                self._needed(home, names, len(starts), taken, size)

    def _needed(
        self, home: _Home, names: tuple[str, str], number: int, taken: Any, size: int
    ) -> _Source:
        """The source, if the selection `taken` finds `size` values in it."""
        name, path = _numbered(names, number)
        source = self._source(home, name, path)
        if source is None:
            if _locate(name, home) is None:
                raise self._missing(name)
            raise CorruptDataError(f"{self._place} takes data from {path!r}, which {name} lacks")
        if not holds(source.shape, taken, size):
            raise CorruptDataError(
                f"{self._place} takes more from {source.label} than its shape {source.shape} holds"
            )
        return source

    def _source(self, home: _Home, name: str, path: str) -> _Source | None:
        location = _locate(name, home)
        if location is None:
            return None
        if (location, path) not in self._sources:
            try:
                self._sources[location, path] = self._describe(location, path, home.depth + 1)
            except CorruptDataError as error:
                if str(error).startswith(self._place):
                    raise
                raise CorruptDataError(f"{self._place} takes data from {error}") from None
        return self._sources[location, path]

    def _describe(self, location: str, path: str, depth: int) -> _Source | None:
        import h5py

        file = _core.File(os.fsencode(location))
        label = f"{path!r} in {location}"
        with opened(file) as root:
            dataset = follow(root, path)
            if isinstance(dataset, Unreadable):
                raise UnsupportedError(f"{self._place} takes data from {label}: {dataset.reason}")
            if not isinstance(dataset, h5py.Dataset):
                return None
            holder = holder_of(file, dataset)
            shape = (0,) if dataset.shape is None else dataset.shape
            filters = {number: name for number, _, name in filters_of(dataset)}
            files = {f.location: f for f in (file, *_linked_files(root, path), holder)}
            for loan in self.loans(holder, dataset, depth):
                files |= {other.location: other for other in loan.files}
                filters |= loan.filters
        return _Source(label, shape, list(files.values()), filters)


def _numbered(names: tuple[str, str], number: int) -> list[str]:
    return [re.sub("%[%b]", lambda m: "%" if m[0] == "%%" else str(number), n) for n in names]


def _linked_files(group: Any, path: str) -> Iterator[_core.File]:
    """The files that external links lead through, on the way to a dataset that exists."""
    import h5py

    group = group["/"] if path.startswith("/") else group
    for name in (name for name in path.split("/") if name not in ("", ".")):
        link = group.get(name, getlink=True)
        if isinstance(link, h5py.SoftLink):
            yield from _linked_files(group, link.path)
        elif isinstance(link, h5py.ExternalLink):
            parent = os.fsdecode(h5py.h5f.get_name(group.id))
            if location := _search(link.filename, parent, "HDF5_EXT_PREFIX", ""):
                yield (file := _core.File(os.fsencode(location)))
                with opened(file) as root:
                    yield from _linked_files(root, link.path)
        group = group[name]


def _locate(name: str, home: _Home) -> str | None:
    parent = home.file.location
    return parent if name == "." else _search(name, parent, "HDF5_VDS_PREFIX", home.prefix)


def _search(name: str, parent: str, variable: str, prefix: str) -> str | None:
    """The first of the places where libhdf5 looks for a file that `parent` names."""
    if os.path.isabs(name):
        if os.path.exists(name):
            return name
        name = os.path.basename(name)
    folders = [
        *filter(None, [*os.environ.get(variable, "").split(":"), prefix]),
        os.path.dirname(parent),
        "",
        os.path.dirname(os.path.realpath(parent)),
    ]
    return next(filter(os.path.exists, (os.path.join(folder, name) for folder in folders)), None)
