"""Lists what array files hold when they do not open as one source."""

from collections.abc import Iterator
from typing import Any

from batchmill import _core
from batchmill.cli.printing import Report
from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.formats.anndata.source import AnnData
from batchmill.formats.arrays import file_columns
from batchmill.formats.hdf5.file import opened
from batchmill.formats.hdf5.source import HDF5
from batchmill.formats.hdf5.tree import HDF5Tree
from batchmill.formats.pandas.source import PandasHDF, describe_frame, frame_keys
from batchmill.sources.arrays.agreement import omitted
from batchmill.sources.arrays.tables import Part, Unreadable
from batchmill.sources.arrays.variables import every_column
from batchmill.storage.access import file_at
from batchmill.storage.files import OpenFile


def survey(kind: Any, paths: list[str], key: str | None, skip: bool) -> Report:
    """Each column once for each of its specs, with the rows and the files that it has so."""
    contents: dict[tuple[str | None, str, str], Report] = {}
    unreadable: dict[str, str] = {}
    skipped = []
    for path in paths:
        try:
            tables = list(tables_of(kind, file_at(path), key, unreadable))
        except CorruptDataError as error:
            if not skip:
                raise
            skipped.append({"path": path, "reason": str(error)})
            continue
        for frame, part in tables:
            for name, entry in part.columns.items():
                if isinstance(entry, Unreadable):
                    if entry.missed:
                        place = path if frame is None else f"{path}, frame {frame!r}"
                        label = name if frame is None else f"{frame}/{name}"
                        unreadable.setdefault(label, omitted(place, name, entry).reason)
                    continue
                spec = repr(entry.spec)
                first = {"key": frame, "column": name, "spec": spec, "rows": 0, "files": 0}
                found = contents.setdefault((frame, name, spec), first)
                found["rows"] += entry.rows
                found["files"] += 1
    return {"contents": list(contents.values()), "unreadable": unreadable, "skipped": skipped}


def tables_of(
    kind: Any, file: _core.File, key: str | None, unreadable: dict[str, str]
) -> Iterator[tuple[str | None, Part]]:
    """The file's columns, or those of each frame with its key."""
    if kind not in (HDF5, PandasHDF, AnnData):
        with OpenFile(file) as data:
            yield None, Part(file, 0, file_columns(data))
        return
    with opened(file) as root:
        keys = [] if kind is not PandasHDF else [key] if key else frame_keys(file, root)
        if not keys:
            yield None, every_column(HDF5Tree(file, root))
    for frame in keys:
        try:
            yield frame, describe_frame(file, frame)
        except (SchemaError, UnsupportedError) as error:
            if key:
                raise
            unreadable.setdefault(frame, str(error))
