"""Finds all the damage in an HDF5 file."""

import contextlib
from collections.abc import Iterator

from batchmill import _core
from batchmill.formats.hdf5.bits import single_value
from batchmill.formats.hdf5.borrowed import loans
from batchmill.formats.hdf5.columns import dataset_columns
from batchmill.formats.hdf5.file import holder_of, opened, walk
from batchmill.formats.hdf5.tree import HDF5Tree
from batchmill.sources.arrays.checks import MOST_ROWS, check_columns
from batchmill.sources.arrays.entries import Unreadable
from batchmill.sources.findings import Findings
from batchmill.storage.access import file_at


def check_hdf5(given: str, found: Findings, stop: _core.Stop) -> None:
    import h5py

    file, paths = file_at(given), []
    with found.going_on(), opened(file) as root:
        for path, item in walk(file, root):
            if item is None:
                found.unchecked[f"{file.path}: the link {path!r} leads nowhere"] = None
            elif isinstance(item, Unreadable):
                found.unchecked[f"{file.path}, {path!r}: {item.reason}"] = None
            elif isinstance(item, h5py.Dataset):
                paths.append(path)
    for path in paths:
        place = f"{file.path}, dataset {path!r}"
        with found.going_on():
            with opened(file, place) as root:
                dataset = root[path.encode(errors="surrogateescape")]
                loans(place, holder_of(file, dataset), dataset)  # Whatever its type or shape.
                if not dataset.shape:
                    with contextlib.suppress(TypeError):  # NumPy has no type for it.
                        single_value(dataset)
                    continue
                columns = dataset_columns(file, dataset, path).values()
                chunk_rows = dataset.chunks[0] if dataset.chunks else MOST_ROWS
            check_columns(columns, place, chunk_rows, found, stop)


@contextlib.contextmanager
def file_tree(path: str) -> Iterator[HDF5Tree]:
    with opened(file := file_at(path)) as root:
        yield HDF5Tree(file, root)
