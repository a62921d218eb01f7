"""Keeps the parts of a file with very many groups in the index cache."""

import io
import pickle
from collections.abc import Callable
from typing import Any

from batchmill import _core
from batchmill.sources.arrays.entries import Part
from batchmill.storage.index_cache import CacheEntry

_VERSION = 3
_FEWEST_PARTS = 256
# All that an entry may name. Parts with anything else, such as a slow column, are not kept.
_PLAIN = {
    "batchmill": "Fixed VarLen Sequence",
    "batchmill.sources.arrays.entries": "Array Column Grid Part Runs SingleValue Turned Unreadable",
    "batchmill.sources.meanings": "Meaning",
    "batchmill.storage.mapped": "mappable",
    "numpy": "dtype ndarray",
    "numpy._core.multiarray": "_reconstruct",
    "numpy.core.multiarray": "_reconstruct",
}


def remembered(file: _core.File, choice: object, describe: Callable[[], list[Part]]) -> list[Part]:
    """What `describe` gives, or gave for this version of the file and the same `choice`."""
    entry = CacheEntry(file, ("groups", _VERSION, file.path, choice), checked=False)
    if parts := _loaded(entry.load_bytes(), file):
        return parts
    parts = describe()
    if len(parts) >= _FEWEST_PARTS:
        try:
            _Pickler(out := io.BytesIO(), file).dump(parts)
        except pickle.PicklingError:
            return parts
        with entry.claim():
            entry.store_bytes(out.getvalue())
    return parts


def _is_plain(module: str, name: str) -> bool:
    return name in _PLAIN.get(module, "").split()


class _Pickler(pickle.Pickler):
    def __init__(self, out: io.BytesIO, file: _core.File) -> None:
        super().__init__(out, 4)
        self._file = file

    def reducer_override(self, value: Any) -> Any:
        if value is self._file:
            return _core.File, ()  # Loading puts the file in its place.
        is_other_file = isinstance(value, _core.File)
        is_named = callable(value) and hasattr(value, "__qualname__") and value is not _core.File
        if is_other_file or (is_named and not _is_plain(value.__module__, value.__qualname__)):
            raise pickle.PicklingError(value)
        return NotImplemented


def _loaded(data: bytes | None, file: _core.File) -> list[Part] | None:
    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (module, name) == (_core.File.__module__, "File"):
                return lambda: file
            if not _is_plain(module, name):
                raise pickle.UnpicklingError(name)
            return super().find_class(module, name)

    try:
        return list(Unpickler(io.BytesIO(data)).load()) if data else None
    except (pickle.UnpicklingError, AttributeError, TypeError, ImportError):
        return None
