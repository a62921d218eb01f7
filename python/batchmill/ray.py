"""batchmill for Ray Data. It needs the `ray` extra."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import ray
from numpy.typing import NDArray
from ray.data import Dataset, Datasource, ReadTask
from ray.data.block import BlockMetadata
from ray.data.extensions import ArrowTensorArray

from batchmill.columns import Bytes, Ragged
from batchmill.errors import UnsupportedError
from batchmill.sources.indices import Int64s
from batchmill.sources.source import Source, for_numpy
from batchmill.storage.secrets import revealed

__all__ = ["read"]

_TABLE_BYTES = 32 << 20  # About how much a task reads before it hands a table to Ray.


def read(source: Source, **options: Any) -> Dataset:
    """A Ray Dataset of the source's rows. Its tasks read disjoint ranges of whole blocks.

    Every node must see the files at the same paths. `options`, such as `override_num_blocks`, go to
    `ray.data.read_datasource`.

    Example:
        >>> clicks = batchmill.ray.read(bm.TFRecord("clicks/train-*.tfrecord"))  # doctest: +SKIP
        >>> clicks.sum("label")  # doctest: +SKIP
    """
    if not isinstance(source, Source):
        raise TypeError(
            f"batchmill.ray.read takes a source, not {type(source).__name__}. Ray cuts batches "
            "anew, so make one Dataset for each pool, or use a loader in each Ray Train worker."
        )
    source = for_numpy(source)
    _as_table(source.read([]))  # Refuses now what every task would.
    dataset: Dataset = ray.data.read_datasource(_Datasource(source), **options)
    return dataset


class _Datasource(Datasource):
    def __init__(self, source: Source) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        layout = source._native.layout()
        self._bounds = np.array(layout.bounds, np.int64)
        self._row_bytes = (layout.bytes + layout.side_bytes) / max(1, layout.rows)
        with revealed():
            self._source = ray.put(source)  # Once, not in each task: it may hold arrays.

    def get_name(self) -> str:
        return "Batchmill"

    def estimate_inmemory_data_size(self) -> int:
        return round(int(self._bounds[-1]) * self._row_bytes)

    def get_read_tasks(self, parallelism: int, *args: Any, **kwargs: Any) -> list[ReadTask]:
        tasks = []
        for bounds in _divide(self._bounds, parallelism):
            rows = int(bounds[-1] - bounds[0])
            size = round(rows * self._row_bytes)
            tables = _divide(bounds, size // _TABLE_BYTES + 1)
            ranges = [slice(int(table[0]), int(table[-1])) for table in tables]
            metadata = BlockMetadata(num_rows=rows, size_bytes=size, exec_stats=None)
            tasks.append(ReadTask(partial(_read_tables, self._source, ranges), metadata))
        return tasks


def _divide(bounds: Int64s, parts: int) -> list[Int64s]:
    """Cuts a run of blocks into at most `parts` runs of about equal rows, and at least one."""
    cuts = np.unique(np.searchsorted(bounds, np.linspace(bounds[0], bounds[-1], parts + 1)))
    return [bounds[first : last + 1] for first, last in pairwise(cuts)] or [bounds]


def _read_tables(stored: ray.ObjectRef[Source], ranges: list[slice]) -> Iterator[pa.Table]:
    source = ray.get(stored)
    for rows in ranges:
        yield _as_table(source.read(rows))


def _as_table(batch: dict[str, Any]) -> pa.Table:
    return pa.table({name: _as_arrow(name, column, outer=True) for name, column in batch.items()})


def _as_arrow(name: str, column: Any, *, outer: bool = False) -> pa.Array:
    """Ray's tensor type is for whole columns; inside a list, further axes are lists too."""
    if isinstance(column, Bytes):
        buffers = [None, pa.py_buffer(column.offsets), pa.py_buffer(column.values)]
        return pa.Array.from_buffers(pa.large_binary(), len(column), buffers)
    if isinstance(column, Ragged):
        return pa.LargeListArray.from_arrays(column.offsets, _as_arrow(name, column.values))
    array = _in_arrow_dtype(name, column)
    if array.ndim == 1:
        return pa.array(array)
    if outer and array.dtype.kind not in "mM" and 0 not in array.shape[1:]:
        return ArrowTensorArray.from_numpy(array)
    rows, width, *rest = array.shape
    values = _as_arrow(name, array.reshape(rows * width, *rest))
    return pa.LargeListArray.from_arrays(np.arange(rows + 1) * width, values)


def _in_arrow_dtype(name: str, array: NDArray[Any]) -> NDArray[Any]:
    dtype = array.dtype
    if dtype.kind == "c":
        return _in_arrow_dtype(name, np.stack([array.real, array.imag], axis=-1))
    if dtype.kind in "mM":
        for unit in ("s", "ms", "us", "ns"):
            if np.can_cast(dtype, exact := f"{dtype.kind}8[{unit}]"):
                return array.astype(exact, copy=False)
    elif dtype.itemsize <= 8:
        return array
    raise UnsupportedError(
        f"column {name!r} holds {dtype}, which Arrow lacks. Leave it out or cast it with select()."
    )
