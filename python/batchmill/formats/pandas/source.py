"""`PandasHDF`: the frames that `DataFrame.to_hdf` writes, read without pandas or PyTables."""

import functools
from collections.abc import Iterable
from typing import Any

from batchmill import _core
from batchmill.base.messages import listing, nearest_names
from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.formats.hdf5.file import follow, opened, text, walk
from batchmill.formats.pandas.fixed import fixed_columns
from batchmill.formats.pandas.frame import Frame
from batchmill.formats.pandas.table import table_columns
from batchmill.sources.arrays.agreement import chosen, column_names
from batchmill.sources.arrays.source import ArraySource, describe_files
from batchmill.sources.arrays.tables import Entry, Part, Unreadable
from batchmill.sources.stored import skips_damage
from batchmill.storage.paths import Paths, expand_paths

_CURE = "Name the columns to read with columns=[...]"
_READERS = {
    "frame": fixed_columns,
    "series": fixed_columns,
    "frame_table": table_columns,
    "series_table": table_columns,
}


class PandasHDF(ArraySource):
    """Frames written by `DataFrame.to_hdf`, in the fixed or the table format.

    Each column of the frame is a column, named by `str(label)`. `key=None` takes the only frame.
    `columns` names those to read, for files that disagree on the others.

    >>> events = bm.PandasHDF("run-*.h5", "df")
    >>> events.select({"labels": ["signal"], "variables": ["pt", "eta"]}, dtype="float32")
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        key: str | None = None,
        *,
        columns: Iterable[str] | None = None,
        on_error: str = "raise",
    ) -> None:
        if not isinstance(key, str | None):
            raise TypeError(f"key must be the name of one frame or None, not {key!r}")
        skip = skips_damage(on_error)
        describe = functools.partial(_describe, key=key, names=column_names(columns))
        super().__init__(*describe_files(expand_paths(paths), describe, skip), _CURE, key)


def frame_keys(file: _core.File, root: Any) -> list[str]:
    """The groups that hold a frame or a series. Categories are stored as series inside those."""
    return sorted(path for path, found in walk(file, root, prunes=_is_frame) if _is_frame(found))


def _is_frame(found: Any) -> bool:
    return found is not None and "pandas_type" in found.attrs


def _describe(file: _core.File, key: str | None, names: list[str] | None) -> Part:
    with opened(file) as root:
        if len(root) == 0:  # All that pandas writes for an empty frame in the table format.
            return Part(file, 0)
        frame = Frame(file, *_find(file, root, key))
        kind = text(frame.group.attrs["pandas_type"])
        if kind not in _READERS:
            raise UnsupportedError(f"{frame.place}: it is a {kind!r}. Write it again as a frame")
        rows, labelled = _READERS[kind](frame)

    columns: dict[str, Entry] = {}
    for label, column in labelled:
        if not isinstance(column, Unreadable) and column.rows != rows:
            raise CorruptDataError(f"{frame.place}: {label!r} has {column.rows} rows, not {rows}")
        twice = Unreadable("several columns have that name. Rename them")
        columns[label] = twice if label in columns else column
    return Part(
        file, rows, chosen(columns, names, frame.place) if rows else _present(columns, names)
    )


def _present(columns: dict[str, Entry], names: list[str] | None) -> dict[str, Entry]:
    return columns if names is None else {name: columns[name] for name in names if name in columns}


def _find(file: _core.File, root: Any, key: str | None) -> tuple[str, Any]:
    if key is not None and _is_frame(group := follow(root, key or "/")):
        return key.strip("/"), group
    keys = frame_keys(file, root)
    if not keys:
        raise SchemaError(f"{file.path}: it holds no pandas frame. Read it with bm.HDF5")
    if key is not None:
        raise SchemaError(f"{file.path}: there is no frame {key!r}{nearest_names(key, keys)}")
    if len(keys) > 1:
        raise SchemaError(f"{file.path}: pass key=, since it holds {listing(map(repr, keys))}")
    return keys[0], root[keys[0]]
