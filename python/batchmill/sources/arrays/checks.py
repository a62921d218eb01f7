"""Finds all the damage in some arrays."""

from collections.abc import Iterable

import numpy as np

from batchmill import _core
from batchmill.errors import CorruptDataError
from batchmill.sources.arrays.entries import Aside, Column, Entry, Readable, Unreadable
from batchmill.sources.arrays.native import read_column
from batchmill.sources.findings import Findings

MOST_ROWS = 4096
_MOST_VALUES = 16 << 20


def check_columns(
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
    return min(MOST_ROWS, _MOST_VALUES // values)
