"""`HDF5`: datasets as columns."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from batchmill import _core
from batchmill.base.messages import listing, nearest_names
from batchmill.errors import SchemaError
from batchmill.formats.hdf5.columns import dataset_columns
from batchmill.formats.hdf5.file import follow, opened, walk
from batchmill.sources.arrays.agreement import part_of, readable
from batchmill.sources.arrays.source import ArraySource, describe_files
from batchmill.sources.arrays.tables import Entry, Part, Unreadable
from batchmill.sources.stored import skips_damage
from batchmill.storage.paths import Paths, expand_paths

_CURE = "Name the datasets to read with datasets=[...]"


class HDF5(ArraySource):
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
    ) -> None:
        skip, wanted = skips_damage(on_error), _by_column(datasets)
        describe = functools.partial(_describe, wanted=wanted)
        super().__init__(*describe_files(expand_paths(paths), describe, skip), _CURE, wanted)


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
        columns = (
            _every_column(file, root) if wanted is None else _named_columns(file, root, wanted)
        )
    return part_of(file, columns, _CURE)


def _every_column(file: _core.File, root: Any) -> dict[str, Entry]:
    import h5py

    columns: dict[str, Entry] = {}
    for path, found in walk(file, root):
        if found is None:
            columns[path] = Unreadable("its link leads nowhere. Put back the file that it names")
        elif isinstance(found, h5py.Dataset):
            for field, column in dataset_columns(file, found, path).items():
                columns["/".join((path, *field))] = column
    return columns


def _named_columns(file: _core.File, root: Any, wanted: dict[str, str]) -> dict[str, Entry]:
    columns: dict[str, Entry] = {}
    described: dict[str, Mapping[tuple[str, ...], Entry]] = {}  # Fields share their chunks.
    for name, path in wanted.items():
        dataset, dataset_path, field_path = _find(file, root, path)
        if dataset_path not in described:
            described[dataset_path] = dataset_columns(file, dataset, dataset_path)
        fields = {"".join(f"/{f}" for f in key): c for key, c in described[dataset_path].items()}
        under = {
            name + key.removeprefix(field_path): column
            for key, column in fields.items()
            if f"{key}/".startswith(f"{field_path}/")
        }
        if not under:
            known = nearest_names(path, [dataset_path + key for key in fields])
            raise SchemaError(f"{file.path}: there is no dataset or field {path!r}{known}")
        if name in under:
            under[name] = readable(file.path, path, under[name])
        if twice := columns.keys() & under.keys():
            raise SchemaError(f"{file.path}: datasets names the column {min(twice)!r} twice")
        columns |= under
    return columns


def _find(file: _core.File, root: Any, path: str) -> tuple[Any, str, str]:
    """The dataset that `path` is or leads into, its path, and the rest of `path`."""
    import h5py

    names = [name for name in path.split("/") if name]
    found = root
    for depth, name in enumerate(names, 1):
        found = follow(found, name.encode(errors="surrogateescape"))
        if isinstance(found, h5py.Dataset):
            return found, "/".join(names[:depth]), "".join(f"/{rest}" for rest in names[depth:])
        if not isinstance(found, h5py.Group):
            break
    else:
        inside = listing(repr("/".join([*names, name])) for name, _ in walk(file, found))
        raise SchemaError(f"{file.path}: {path!r} is a group, not a dataset. It holds {inside}")

    known = {name: item for name, item in walk(file, root) if not isinstance(item, h5py.Group)}
    if "/".join(names) in known:
        raise SchemaError(f"{file.path}: {path!r} is a named type, or a link to something missing")
    raise SchemaError(f"{file.path}: there is no dataset {path!r}{nearest_names(path, known)}")
