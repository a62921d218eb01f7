"""pandas' fixed format: a dataset of labels and one of values for each block of columns."""

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from batchmill.formats.hdf5.bits import Attributes
from batchmill.formats.pandas.frame import (
    Contents,
    Frame,
    Later,
    attribute,
    label,
    name_of,
    split_block,
    typed,
)
from batchmill.formats.pandas.values import (
    as_text,
    looked_up,
    missing_mark,
    object_column,
    unpickled,
)
from batchmill.sources.arrays.entries import Array, Entry, Unreadable, item_column


def fixed_contents(frame: Frame) -> Contents:
    group = frame.group
    if "nblocks" not in group.attrs:
        name = name_of(group)
        series = ("values" if name is None else name), _block(frame, "values", 1)[0]
        return Contents(_length(frame, "index"), [series], _index_columns(frame, "index"))

    by_label: dict[str | None, list[Entry | Later]] = defaultdict(list)
    for number in range(int(group.attrs["nblocks"])):
        labels = _labels(frame, f"block{number}_items")
        columns = _block(frame, f"block{number}_values", len(labels))
        for name, column in zip(map(label, labels), columns, strict=True):
            by_label[name].append(column)
    ordered = list(map(label, _labels(frame, "axis0")))
    if Counter(ordered) != {name: len(found) for name, found in by_label.items()}:
        raise frame.damage("the labels of its blocks are not those of the frame")
    labelled = [(name, by_label[name].pop()) for name in ordered]
    return Contents(_length(frame, "axis1"), labelled, _index_columns(frame, "axis1"))


def _is_empty(dataset: Any) -> bool:
    """An empty array is mostly stored as one invented value, and its true shape."""
    return 0 in dataset.shape or "shape" in dataset.attrs


def _is_pickle(dataset: Any) -> bool:
    from h5py import h5t

    return bool(dataset.id.get_type().get_class() == h5t.VLEN)


def _length(frame: Frame, axis: str) -> int:
    group = frame.group
    dataset = group[axis if axis in group else f"{axis}_label0"]
    if _is_empty(dataset):
        return 0
    if _is_pickle(dataset):  # A pickled index; the blocks tell, unless they are pickles too.
        blocks = [group[name] for name in group if name.endswith("values")]
        lengths = [len(block) for block in blocks if not _is_pickle(block)]
        return lengths[0] if lengths else len(unpickled(frame, axis))
    return len(dataset)


def _block(frame: Frame, name: str, count: int) -> Sequence[Entry | Later]:
    from h5py import h5t

    dataset = frame.group[name]
    value_type = attribute(dataset, "value_type")
    if _is_pickle(dataset) or value_type in ("object", "str"):
        objects = functools.cache(lambda: _objects(frame, name, count))
        place = f"{frame.place}, {name}"
        return [
            functools.partial(lambda i: object_column(place, objects()[:, i]), i)
            for i in range(count)
        ]
    if _is_empty(dataset):
        dtype = np.dtype(value_type if value_type in np.sctypeDict else np.int64)
        empty = item_column(Array.in_memory(frame.place, np.zeros(0, dtype)), dtype)
        return [typed(empty, value_type)] * count
    if dataset.ndim == 2 and not Attributes(dataset).get("transposed"):
        return [Unreadable("a very old pandas stored it by columns. Write it again")] * count
    if dataset.id.get_type().get_class() == h5t.BITFIELD:
        value_type = "bool"
    return split_block(typed(frame.columns(name, dataset)[()], value_type), count)


def _objects(frame: Frame, name: str, count: int) -> np.ndarray:
    """A block that is one pickle, with a row for each row of the frame."""
    dataset = frame.group[name]
    if _is_empty(dataset):
        return np.zeros((0, count), object)
    block = unpickled(frame, name)
    return (block if Attributes(dataset).get("transposed") else block.T).reshape(-1, count)


def _index_columns(frame: Frame, axis: str) -> dict[str, Later]:
    """The index of the rows as "index" and by its name, or each of its levels."""
    group = frame.group
    if axis in group:
        index = functools.partial(_index_column, frame, axis)
        return {"index": index, name_of(group[axis]) or "index": index}
    levels: dict[str, Later] = {}
    for i in range(int(group.attrs[f"{axis}_nlevels"])):
        name = name_of(group[f"{axis}_level{i}"]) or f"level_{i}"
        level = functools.partial(_coded, frame, f"{axis}_label{i}", f"{axis}_level{i}")
        levels[f"level_{i}" if name in levels else name] = level
    return levels


def _index_column(frame: Frame, name: str) -> Entry:
    dataset = frame.group[name]
    kind = attribute(dataset, "kind")
    if kind == "category":
        return _coded(frame, name, f"{name}_categories")
    if kind == "integer" and "freq" in dataset.attrs:
        kind = "periods"
    (column,) = _block(frame, name, 1)
    if callable(column):
        return column()
    return as_text(frame, typed(column, kind), missing_mark(dataset, "nan_rep"))


def _coded(frame: Frame, codes: str, categories: str) -> Entry:
    (column,) = _block(frame, codes, 1)
    assert not callable(column)
    return looked_up(frame, column, _index_column(frame, categories))


def _labels(frame: Frame, name: str) -> list[Any]:
    group = frame.group
    if name in group:
        return _index(frame, name)
    levels = []
    for level in range(int(group.attrs[f"{name}_nlevels"])):
        values = [*_index(frame, f"{name}_level{level}"), float("nan")]
        levels.append([values[code] for code in _index(frame, f"{name}_label{level}")])
    return list(zip(*levels, strict=True))


def _index(frame: Frame, name: str) -> list[Any]:
    dataset = frame.group[name]
    if _is_empty(dataset):
        return []
    kind = attribute(dataset, "kind") or "integer"
    if _is_pickle(dataset):
        return list(unpickled(frame, name))
    values = frame.read(frame.columns(name, dataset)[()])
    if dataset.dtype.kind == "S":
        return list(values.decode(frame.encoding, "surrogateescape"))
    if kind == "category":
        categories = [*_index(frame, f"{name}_categories"), float("nan")]
        return [categories[code] for code in values]
    if kind == "bool":
        return [bool(value) for value in values]
    # The label of a date would be whatever pandas prints for it, so `label` gives none for these.
    return (
        values.tolist()
        if kind in ("integer", "float") and "freq" not in dataset.attrs
        else [[]] * len(values)
    )
