"""`HDF5`: datasets as columns."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any

from batchmill import _core
from batchmill.base.messages import listing, nearest_names
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.formats.hdf5 import conventions
from batchmill.formats.hdf5.columns import dataset_columns, field_dtypes
from batchmill.formats.hdf5.file import follow, opened, walk
from batchmill.formats.hdf5.handles import let_go
from batchmill.formats.hdf5.slow import list_element
from batchmill.sources.arrays.agreement import on_request, part_of, readable
from batchmill.sources.arrays.source import ArraySource, describe_files
from batchmill.sources.arrays.tables import Part, Unreadable
from batchmill.sources.stored import skips_damage
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, expand_paths

_CURE = "Name the datasets to read with datasets=[...]"


class HDF5Files(ArraySource):
    """A source whose slow columns may have datasets open."""

    def _release(self) -> None:
        super()._release()
        let_go({file.location for file, _ in self._parts if file})


class HDF5(HDF5Files):
    """The datasets of HDF5 files as columns. Rows run along their first axis.

    `datasets` is a list of paths in the file, or `{column: path}`. None takes every dataset, if
    they agree on their length. A field of a compound dataset is the column `path/field`.

    >>> images = bm.HDF5("train-*.h5", {"x": "data/images", "y": "data/labels"})
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        datasets: str | Iterable[str] | Mapping[str, str] | None = None,
        *,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        skip, wanted = skips_damage(on_error), _by_column(datasets)
        describe = functools.partial(_describe, wanted=wanted)
        files = expand_paths(paths, Access(storage_options, disk_cache, index))
        super().__init__(*describe_files(files, describe, "HDF5", skip), _CURE, wanted)


def _by_column(datasets: Any) -> dict[str, str] | None:
    if datasets is None:
        return None
    named = [datasets] if isinstance(datasets, str) else datasets
    wanted = dict(named) if isinstance(named, Mapping) else {path: path for path in named}
    if not all(isinstance(text, str) for pair in wanted.items() for text in pair):
        raise TypeError(f"datasets must be a list of paths or {{column: path}}, not {datasets!r}")
    if not wanted:
        raise ValueError("datasets is empty; pass None to take them all")
    return wanted


def _describe(file: _core.File, wanted: dict[str, str] | None) -> Part:
    with opened(file) as root:
        found = every_column(file, root) if wanted is None else _named_columns(file, root, wanted)
    agreed = part_of(file, found.columns, _CURE)
    return dataclasses.replace(agreed, caveats=found.caveats, meanings=found.meanings)


def every_column(file: _core.File, root: Any) -> Part:
    """All that the file holds, whatever the lengths; the part's own count of rows is not set."""
    import h5py

    part = Part(file, 0)
    for path, found in walk(file, root, prunes=conventions.is_bookkeeping):
        if found is None:
            found = Unreadable("its link leads nowhere. Put back the file that it names")
        if isinstance(found, Unreadable):
            part.columns[path] = found
        elif isinstance(found, h5py.Dataset):
            fields = _dataset(file, found, path)
            _take(part, fields, {key: path + key for key in fields.columns})
    return part


def _dataset(file: _core.File, dataset: Any, path: str) -> Part:
    """Its columns, each named by what follows the dataset's path: "" or "/field"."""
    said = conventions.attributes(dataset)
    if nothing := conventions.no_column(dataset, said):
        return Part(file, 0, {"": nothing})
    part, dtypes = Part(file, 0), field_dtypes(dataset)
    for field, column in dataset_columns(file, dataset, path).items():
        key, dtype = "".join(f"/{name}" for name in field), dtypes[field]
        step = list_element(dtype)
        # Lists of vectors or of strings are outside the default columns, which must not change.
        is_extra = dtype.hasobject and (step.shape or step.kind == "S")
        part.columns[key] = on_request(column) if is_extra else column
        if caveat := conventions.caveat(step, said):
            part.caveats[key] = caveat
        if meaning := conventions.meaning(step, said):
            part.meanings[key] = meaning
    return part


def _take(part: Part, fields: Part, names: dict[str, str]) -> None:
    """Adds these fields to the part, under these names."""
    part.columns |= {name: fields.columns[key] for key, name in names.items()}
    part.caveats |= {names[key]: said for key, said in fields.caveats.items() if key in names}
    part.meanings |= {names[key]: said for key, said in fields.meanings.items() if key in names}


def _named_columns(file: _core.File, root: Any, wanted: dict[str, str]) -> Part:
    part = Part(file, 0)
    described: dict[str, Part] = {}  # Fields share their chunks.
    for name, path in wanted.items():
        dataset, dataset_path, field_path = _find(file, root, path)
        if dataset_path not in described:
            described[dataset_path] = _dataset(file, dataset, dataset_path)
        fields = described[dataset_path]
        names = {
            key: name + key.removeprefix(field_path)
            for key in fields.columns
            if f"{key}/".startswith(f"{field_path}/")
        }
        if not names:
            known = nearest_names(path, [dataset_path + key for key in fields.columns])
            raise SchemaError(f"{file.path}: there is no dataset or field {path!r}{known}")
        if twice := part.columns.keys() & names.values():
            raise SchemaError(f"{file.path}: datasets names the column {min(twice)!r} twice")
        _take(part, fields, names)
        if field_path in names:
            part.columns[name] = readable(file.path, path, part.columns[name])
    return part


def _find(file: _core.File, root: Any, path: str) -> tuple[Any, str, str]:
    """The dataset that `path` is or leads into, its path, and the rest of `path`."""
    import h5py

    names = [name for name in path.split("/") if name]
    found = root
    for depth, name in enumerate(names, 1):
        found = follow(found, name.encode(errors="surrogateescape"))
        if isinstance(found, h5py.Dataset):
            return found, "/".join(names[:depth]), "".join(f"/{rest}" for rest in names[depth:])
        if isinstance(found, Unreadable):
            raise UnsupportedError(f"{file.path}: {path!r} cannot be read: {found.reason}")
        if not isinstance(found, h5py.Group):
            break
    else:
        inside = listing(repr("/".join([*names, name])) for name, _ in walk(file, found))
        raise SchemaError(f"{file.path}: {path!r} is a group, not a dataset. It holds {inside}")

    known = {name: item for name, item in walk(file, root) if not isinstance(item, h5py.Group)}
    if "/".join(names) in known:
        raise SchemaError(f"{file.path}: {path!r} is a named type, or a link to something missing")
    raise SchemaError(f"{file.path}: there is no dataset {path!r}{nearest_names(path, known)}")
