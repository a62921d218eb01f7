"""Finds all the damage in one file. It neither reads nor writes the cache."""

import contextlib
import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from batchmill import _core
from batchmill.cli.framed import FRAMED
from batchmill.errors import CorruptDataError, Error
from batchmill.formats.arrays import Arrays, file_columns
from batchmill.formats.hdf5.borrowed import loans
from batchmill.formats.hdf5.columns import dataset_columns
from batchmill.formats.hdf5.file import holder_of, opened, walk
from batchmill.formats.open import source_class
from batchmill.formats.zarr.stores import store_at
from batchmill.formats.zarr.tree import ZarrTree
from batchmill.sources.arrays.native import read_column
from batchmill.sources.arrays.tables import Aside, Column, Entry, Readable, Unreadable
from batchmill.storage.access import Access, file_at
from batchmill.storage.files import OpenFile
from batchmill.storage.signatures import other_format
from batchmill.storage.stored_bytes import StoredBytes
from batchmill.storage.urls import shown
from batchmill.storage.zip import zip_member, zip_members

# A file of no bytes is a TFRecord file without rows, unless its name says otherwise.
_NEVER_EMPTY = (".h5", ".hdf", ".hdf5", ".npy", ".npz", ".pt", ".pth")
_PIECE = 1 << 20
_MOST_ROWS = 4096


class Findings:
    """Sentences about one file, each once and in order."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.faults: dict[str, None] = {}
        self.unchecked: dict[str, None] = {}

    def fault(self, text: str) -> None:
        self.faults[text if text.startswith(self.path) else f"{self.path}: {text}"] = None

    @contextlib.contextmanager
    def going_on(self) -> Iterator[None]:
        """Notes what the block raises about the file. Damage may well look unsupported."""
        try:
            yield
        except (Error, OSError) as error:
            self.fault(str(error))


def check_file(path: str, stop: _core.Stop) -> Findings:
    found = Findings(path)
    with found.going_on():
        file = file_at(path)
        kind = source_class([path], {})
        if file.size == 0 and path.lower().endswith(_NEVER_EMPTY):
            found.fault("it is empty")
        elif other := kind in FRAMED and other_format(file, FRAMED[kind].reader):
            found.fault(other)
        elif kind in FRAMED:
            for damage in _core.scan(file, FRAMED[kind].framing(), True, stop).damage:
                found.fault(damage.replace(" left out)", " lost)"))
        elif kind is Arrays:
            _check_arrays(file, found, stop)
        else:
            _check_hdf5(file, found, stop)
    return found


def check_store(path: str, access: Access) -> Findings:
    found = Findings(shown(path))
    with found.going_on():
        tree = ZarrTree(store_at(path, access))
        for name, node in [("", tree.root), *tree.walk(tree.root)]:
            with found.going_on():
                entries: list[Entry] = [node] if isinstance(node, Unreadable) else []
                entries += tree.fields(node, name).columns.values() if tree.is_array(node) else ()
                columns = [getattr(entry, "value", None) or entry for entry in entries]
                _check_columns(columns, f"{found.path}, {name!r}", 1, found, _core.Stop())
    return found


def _check_arrays(file: _core.File, found: Findings, stop: _core.Stop) -> None:
    with OpenFile(file) as data:
        if data.at(0, 2) != b"PK":
            _check_columns(file_columns(data).values(), file.path, 1, found, stop)
            return
        for name, member in zip_members(data).items():
            with found.going_on():
                stored = zip_member(data, member)
                if cause := _fault_in(data, stored):
                    place = f"{file.path}, member {name!r} at byte offset {stored.offset}"
                    found.fault(f"{place}: {cause}")
        if not found.faults:
            file_columns(data)


def _fault_in(data: OpenFile, stored: StoredBytes) -> str | None:
    """Reads a zip member in pieces."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    crc = size = 0
    for start in range(0, stored.stored_size, _PIECE):
        rest = data.at(stored.offset + start, min(_PIECE, stored.stored_size - start))
        while True:
            try:
                piece = inflater.decompress(rest, _PIECE) if stored.filters else rest
            except zlib.error as error:
                return f"its compressed data is damaged ({error})"
            crc, size, rest = zlib.crc32(piece, crc), size + len(piece), inflater.unconsumed_tail
            if not stored.filters or not piece:
                break
    if size != stored.size:
        return f"it has {size} bytes, not {stored.size}"
    return None if stored.crc32 in (None, crc) else "its CRC-32 does not match"


def _check_hdf5(file: _core.File, found: Findings, stop: _core.Stop) -> None:
    import h5py

    paths = []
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
                        dataset[()]
                    continue
                columns = dataset_columns(file, dataset, path).values()
                chunk_rows = dataset.chunks[0] if dataset.chunks else _MOST_ROWS
            _check_columns(columns, place, chunk_rows, found, stop)


def _check_columns(
    columns: Iterable[Entry], place: str, chunk_rows: int, found: Findings, stop: _core.Stop
) -> None:
    damaged: dict[object, bool] = {}  # The fields of a compound share an array.
    for entry in columns:
        column = entry.describe() if isinstance(entry, Aside) else entry
        if isinstance(column, Unreadable) and column.error:
            found.fault(column.reason)
        elif isinstance(column, Unreadable):
            if column.missed:
                found.unchecked[f"{place}: {column.reason}"] = None
        elif not isinstance(column, Column):
            _check_rows(column, chunk_rows, found)
        else:
            if column.array not in damaged:
                faults = _core.check_chunks(column.array.native, stop)
                damaged[column.array] = bool(faults)
                for fault in faults:
                    found.fault(fault)
            # Text and lists can be wrong in themselves, or lie outside the chunks.
            if column.decoder and not damaged[column.array]:
                _check_rows(column, 1, found)


def _check_rows(column: Readable, grain: int, found: Findings) -> None:
    """Reads many rows at once, and where that fails, `grain` at a time."""
    step = grain * max(1, _rows_at_once(column) // grain)
    for start in range(0, column.rows, step):
        rows = np.arange(start, min(start + step, column.rows))
        try:
            read_column(column, rows)
        except CorruptDataError:
            for first in range(0, len(rows), grain):
                with found.going_on():
                    read_column(column, rows[first : first + grain])


def _rows_at_once(column: Readable) -> int:
    values = int(np.prod(getattr(column.spec, "shape", ()))) or 1
    return min(_MOST_ROWS, 16 * _PIECE // values)
