"""Batches as Arrow files."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from batchmill.columns import Bytes, Ragged
from batchmill.formats.tables.types import pyarrow
from batchmill.streams.nests import to_numpy

_MARK = b"batchmill.save"


def write_batches(batches: Iterable[Any], folder: str, identity: str, mode: int) -> Iterator[None]:
    """Into numbered files: one, unless the columns' types change. It yields after each batch."""
    arrow, binary = pyarrow(), set[str]()
    tables = (_as_record_batch(batch, binary) for batch in batches)
    for number, (schema, alike) in enumerate(itertools.groupby(tables, lambda each: each.schema)):
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(f"{folder}/{number:09}.arrow", flags, mode), "wb") as file:
            with arrow.ipc.new_file(file, schema.with_metadata({_MARK: identity})) as writer:
                for batch in alike:
                    yield writer.write_batch(batch)
            file.flush()
            os.fsync(file)


def identity_in(path: str) -> str | None:
    """None unless `write_batches` wrote it."""
    arrow = pyarrow()
    with contextlib.suppress(arrow.ArrowInvalid, KeyError, TypeError), open(path, "rb") as file:
        return str(arrow.ipc.open_file(file).schema.metadata[_MARK].decode())
    return None


def _as_record_batch(batch: Any, binary: set[str]) -> Any:
    """Bytes are text until their column has proved to be `binary`."""
    if not isinstance(batch, Mapping):
        raise TypeError(f"save takes batches that are dicts of columns, not {type(batch).__name__}")
    arrow, columns = pyarrow(), {}
    for name, column in batch.items():
        try:
            columns[name] = _as_array(column, name, binary)
        except (arrow.ArrowException, TypeError, ValueError) as error:
            raise TypeError(f"the column {name!r} cannot be saved: {error}") from None
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise ValueError(f"the columns {list(batch)} have different numbers of rows: {lengths}")
    return arrow.record_batch(columns)


def _as_array(column: Any, name: str, binary: set[str]) -> Any:
    arrow = pyarrow()
    if isinstance(column, Ragged):
        return arrow.LargeListArray.from_arrays(
            to_numpy(column.offsets), _as_array(column.values, name, binary)
        )
    if isinstance(column, Bytes):
        buffers = [
            None,
            *(
                arrow.py_buffer(np.ascontiguousarray(each))
                for each in (column.offsets, column.values)
            ),
        ]
        array = arrow.Array.from_buffers(arrow.large_binary(), len(column), buffers)
        with contextlib.suppress(arrow.ArrowInvalid):
            return array if name in binary else array.cast(arrow.large_string())
        binary.add(name)
        return array
    if not isinstance(values := to_numpy(column), np.ndarray) or values.dtype == object:
        return arrow.array(values if isinstance(values, np.ndarray) else list(values))
    if not values.ndim:
        raise ValueError("it is one value, and not one for each row")
    array = arrow.array(values.reshape(-1))
    for axis in range(values.ndim - 1, 0, -1):
        kind, count = arrow.list_(array.type, values.shape[axis]), int(np.prod(values.shape[:axis]))
        array = arrow.Array.from_buffers(kind, count, [None], children=[array])
    return array
