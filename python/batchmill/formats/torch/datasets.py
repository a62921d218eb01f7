"""The samples of a saved `Subset`, `ConcatDataset` or `StackDataset`, picked as torch would."""

import bisect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from batchmill._pickles import Call
from batchmill.sources.arrays.entries import Unreadable
from batchmill.sources.arrays.leaves import Budget
from batchmill.sources.arrays.native import read_column
from batchmill.sources.arrays.tensors import StoredTensor

MODULE = "torch.utils.data.dataset"
_SUBSET, _CONCAT, _STACK, _TENSORS = (
    f"{MODULE}.{name}" for name in ("Subset", "ConcatDataset", "StackDataset", "TensorDataset")
)

# A dataset's length, and its sample at an index below that.
_Dataset = tuple[int, Callable[[int], Any]]


def is_view(value: Any) -> bool:
    return type(value) is Call and value.function in (_SUBSET, _CONCAT, _STACK)


def tensors_of(call: Call) -> tuple[Any, ...] | None:
    """Those of a `TensorDataset`."""
    if call.function != _TENSORS or not isinstance(call.state, dict):
        return None
    tensors = call.state.get("tensors")
    return tensors if isinstance(tensors, tuple) else None


class Samples:
    """`resolve` rebuilds tensors and arrays. `place` names the file."""

    def __init__(self, place: str, resolve: Callable[[Any], Any], budget: Budget) -> None:
        self._place = place
        self._resolve = resolve
        self._budget = budget

    def of(self, view: Call) -> list[Any] | Unreadable:
        try:
            length, sample = self._dataset(view, 0)
            self._budget.spend(length)
            return [sample(index) for index in range(length)]
        except _UnknownDatasetError as error:
            return Unreadable(str(error))

    def _dataset(self, value: Any, depth: int) -> _Dataset:
        self._budget.spend(1, depth)
        if isinstance(value, Call) and isinstance(state := value.state, dict):
            parts = tensors_of(value) or state.get("datasets")
            if value.function == _SUBSET:
                return self._subset(state.get("dataset"), state.get("indices"), depth + 1)
            if value.function == _CONCAT and isinstance(parts, list):
                return _concat([self._dataset(part, depth + 1) for part in parts])
            if value.function in (_STACK, _TENSORS) and isinstance(parts, tuple | dict) and parts:
                named = parts if isinstance(parts, dict) else dict(enumerate(parts))
                return self._stack({k: self._dataset(v, depth + 1) for k, v in named.items()})
        value = self._plain(value)
        if isinstance(value, StoredTensor) and value.shape:
            return value.shape[0], value.row
        if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
            return len(value), value.__getitem__
        raise _UnknownDatasetError("it is a view of something that is no list or tensor")

    def _subset(self, dataset: Any, saved_indices: Any, depth: int) -> _Dataset:
        length, sample = self._dataset(dataset, depth)
        indices = self._indices(saved_indices)
        if not all(-length <= index < length for index in indices):
            raise _UnknownDatasetError(f"it is a Subset with an index outside its {length} rows")
        return len(indices), lambda at: sample(indices[at] % length)

    def _stack(self, parts: dict[Any, _Dataset]) -> _Dataset:
        length, *others = {length for length, _ in parts.values()}
        if others:
            raise _UnknownDatasetError("it is a view of tensors that differ in their rows")

        def sample(index: int) -> dict[Any, Any]:
            self._budget.spend(len(parts))
            return {key: part(index) for key, (_, part) in parts.items()}

        return length, sample

    def _indices(self, saved: Any) -> Sequence[int]:
        match saved:
            case Call("builtins.range" | "__builtin__.xrange", (int(start), int(stop), int(step))):
                indices: Any = range(start, stop, step)
            case _:
                indices = self._plain(saved)
        if isinstance(indices, StoredTensor | np.ndarray) and len(indices.shape) == 1:
            self._budget.spend(indices.shape[0])
            indices = self._numbers(indices)
        if isinstance(indices, list | tuple | range):
            self._budget.spend(len(indices))
            items = [index if type(index) is int else self._index(index) for index in indices]
            if all(type(index) is int for index in items):
                return items
        raise _UnknownDatasetError("it is a Subset whose indices are no list of integers")

    def _index(self, saved: Any) -> Any:
        index = self._plain(saved)
        if isinstance(index, StoredTensor) and not index.shape:
            return self._numbers(index.as_one_row())[0]
        return int(index) if isinstance(index, np.integer) else None

    def _numbers(self, tensor: StoredTensor | np.ndarray) -> Any:
        if isinstance(tensor, np.ndarray):
            return tensor.tolist()
        return read_column(tensor.column(f"{self._place}, a Subset's indices")).tolist()

    def _plain(self, saved: Any) -> Any:
        value = self._resolve(saved)
        if isinstance(value, Unreadable):
            raise _UnknownDatasetError(value.reason)
        return value


class _UnknownDatasetError(Exception):
    """Its samples cannot be told."""


def _concat(parts: list[_Dataset]) -> _Dataset:
    starts = [0, *itertools.accumulate(length for length, _ in parts)]

    def sample(index: int) -> Any:
        number = bisect.bisect_right(starts, index) - 1
        return parts[number][1](index - starts[number])

    return starts[-1], sample
