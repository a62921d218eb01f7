"""`PandasHDF`: the frames that `DataFrame.to_hdf` writes, read without pandas or PyTables."""

import contextlib
import functools
import traceback
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from batchmill import _core, _pickles
from batchmill.base.messages import listing, nearest_names
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.formats.hdf5.file import follow, opened, walk
from batchmill.formats.hdf5.source import HDF5Files
from batchmill.formats.pandas.fixed import fixed_contents
from batchmill.formats.pandas.frame import Contents, Frame, Later
from batchmill.formats.pandas.table import table_contents
from batchmill.sources.arrays.agreement import chosen, column_names
from batchmill.sources.arrays.entries import Aside, Entry, Part, Readable, Unreadable, text
from batchmill.sources.arrays.flags import constant, offering_flags
from batchmill.sources.arrays.source import describe_files
from batchmill.sources.stored import skips_damage
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, expand_paths

_CURE = "Name the columns to read with columns=[...]"
_NO_LABEL = (
    "a column's label is no text or number. Write it again after "
    "frame.columns = frame.columns.map(str)"
)
_READERS = {
    "frame": fixed_contents,
    "series": fixed_contents,
    "frame_table": table_contents,
    "series_table": table_contents,
}


class PandasHDF(HDF5Files):
    """Frames written by `DataFrame.to_hdf`, in the fixed or the table format.

    Each column of the frame is a column, named by `str(label)`. `key=None` takes the only frame.
    `columns` names those to read, for files that disagree on the others. The index, its levels
    and "label/codes" are read when named, there or in `select`. `categories` fixes the numbering of
    such codes.

    >>> events = bm.PandasHDF("run-*.h5", "df")
    >>> events.select({"labels": ["signal"], "variables": ["pt", "eta"]}, dtype="float32")
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        key: str | None = None,
        *,
        columns: Iterable[str | int] | None = None,
        categories: Mapping[str, Iterable[Any]] | None = None,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        if not isinstance(key, str | None):
            raise TypeError(f"key must be the name of one frame or None, not {key!r}")
        skip = skips_damage(on_error)
        names = column_names(columns)
        files = expand_paths(paths, Access(storage_options, disk_cache, index))
        found = describe_files(files, lambda file: [describe_frame(file, key, names)], "HDF5", skip)
        super().__init__(*found, _CURE, key, is_default=names is None, categories=categories)


def frame_keys(file: _core.File, root: Any) -> list[str]:
    """The groups that hold a frame or a series. Categories are stored as series inside those."""
    return sorted(path for path, found in walk(file, root, prunes=_is_frame) if _is_frame(found))


def _is_frame(found: Any) -> bool:
    return hasattr(found, "attrs") and "pandas_type" in found.attrs


def describe_frame(file: _core.File, key: str | None, names: list[str] | None = None) -> Part:
    with opened(file) as root:
        if len(root) == 0:  # All that pandas writes for an empty frame in the table format.
            return Part(file, 0)
        frame = Frame(file, *_find(file, root, key))
        with _of_known_layout(frame):
            contents = _contents(frame)
            columns = _columns(frame, contents, names)
    if names is not None and not contents.rows:
        names = [name for name in names if name in columns]
    return Part(file, contents.rows, chosen(columns, names, frame.place))


def _contents(frame: Frame) -> Contents:
    kind = text(frame.group.attrs["pandas_type"])
    if kind not in _READERS:
        raise UnsupportedError(f"{frame.place}: it is a {kind!r}. Write it again as a frame")
    return _READERS[kind](frame)


def _columns(frame: Frame, contents: Contents, names: list[str] | None) -> dict[str, Entry]:
    offered: dict[str, Entry | Later] = {}
    for label, column in contents.columns:
        if label is None:
            offered.setdefault("(no label)", Unreadable(_NO_LABEL))
        else:
            twice = Unreadable("several columns have that name. Rename them")
            offered[label] = twice if label in offered else column
    if names is None and offered and all(label is None for label, _ in contents.columns):
        raise UnsupportedError(f"{frame.place}: {_NO_LABEL}")
    extras = {name: later for name, later in contents.extras.items() if name not in offered}
    wanted = (
        offered.keys() if names is None else {*names, *(n.removesuffix("/valid") for n in names)}
    )
    columns: dict[str, Entry] = {}
    for name, found in (offered | extras).items():
        if callable(found) and name not in wanted:
            for key in (name, f"{name}/valid")[: 1 + (not name.endswith("/codes"))]:
                later = functools.partial(_describe_later, frame.file, frame.key, key)
                columns[key] = Aside(describe=later)
            continue
        columns[name] = column = _described(found)
        if isinstance(column, Readable) and column.rows != contents.rows:
            raise frame.damage(f"{name!r} has {column.rows} rows, not {contents.rows}")
        if isinstance(column, Readable) and not column.flag and f"{name}/valid" in wanted:
            columns.setdefault(f"{name}/valid", constant(frame.place, True, column.rows))
    return offering_flags(columns)


def _described(found: Entry | Later) -> Entry:
    try:
        return found() if callable(found) else found
    except UnsupportedError as error:
        return Unreadable.by(error)


def _describe_later(file: _core.File, key: str, name: str) -> Entry:
    file.check()
    return describe_frame(file, key, [name]).columns[name]


@contextlib.contextmanager
def _of_known_layout(frame: Frame) -> Iterator[None]:
    """h5py and the pickle parser can tell damage; our failure to follow a frame cannot."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError) as error:
        # h5py has no error class of its own, so only the traceback tells who raised it.
        *_, (origin, _) = traceback.walk_tb(error.__traceback__)
        in_h5py = origin.f_globals.get("__name__", "").startswith("h5py")
        if isinstance(error, _pickles.PickleError) or (
            in_h5py and not isinstance(error, TypeError)
        ):
            raise
        raise UnsupportedError(
            f"{frame.place}: its layout is not one that batchmill knows ({error!r}). Write it "
            "again with today's pandas, or read its datasets with bm.HDF5"
        ) from error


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
