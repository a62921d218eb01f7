"""pandas' fixed format: a dataset of labels and one of values for each block of columns."""

from collections import defaultdict
from typing import Any

import numpy as np

from batchmill import _pickles
from batchmill.errors import UnsupportedError
from batchmill.formats.numpy import pickled_numpy
from batchmill.formats.pandas.frame import (
    Columns,
    Frame,
    attribute,
    split_block,
    typed,
)
from batchmill.sources.arrays.tables import Array, Described, Unreadable, item_column

_PICKLED = (
    'the fixed format keeps text and objects as a pickle. Write the frame with format="table", or '
    "select other columns"
)


def fixed_columns(frame: Frame) -> Columns:
    group = frame.group
    if "nblocks" not in group.attrs:
        return _length(frame, "index"), [(_series_name(frame), _block(frame, "values", 1)[0])]

    by_label: dict[str, list[Described]] = defaultdict(list)
    for number in range(int(group.attrs["nblocks"])):
        labels = _labels(frame, f"block{number}_items")
        columns = _block(frame, f"block{number}_values", len(labels))
        for label, column in zip(labels, columns, strict=True):
            by_label[frame.label(label)].append(column)
    ordered = [frame.label(label) for label in _labels(frame, "axis0")]
    if len(ordered) != sum(map(len, by_label.values())):
        raise ValueError("the labels of its blocks are not those of the frame")
    return _length(frame, "axis1"), [(label, by_label[label].pop()) for label in ordered]


def _series_name(frame: Frame) -> str:
    """PyTables pickles a name that is not text, and marks the text of Python 3 as UTF-8."""
    name = frame.group.attrs.get("name")
    if isinstance(name, bytes):
        is_utf8 = frame.group.attrs.get_id("name").get_type().get_cset() == 1
        is_pickle = not is_utf8 and name.endswith(b".")
        name = _pickles.parse(name).value if is_pickle else name.decode()
    return "values" if name is None else frame.label(name)


def _is_empty(dataset: Any) -> bool:
    """An empty array is mostly stored as one invented value, and its true shape."""
    return 0 in dataset.shape or "shape" in dataset.attrs


def _length(frame: Frame, axis: str) -> int:
    group = frame.group
    dataset = group[axis if axis in group else f"{axis}_label0"]
    if _is_empty(dataset):
        return 0
    if dataset.dtype.hasobject:  # A pickled index; the blocks tell, unless they are pickles too.
        blocks = [group[name] for name in group if name.endswith("values")]
        lengths = [len(block) for block in blocks if not block.dtype.hasobject]
        if not lengths:
            raise UnsupportedError(f"{frame.place}: {_PICKLED}")
        return lengths[0]
    return len(dataset)


def _block(frame: Frame, name: str, count: int) -> list[Described]:
    from h5py import h5t

    dataset = frame.group[name]
    value_type = attribute(dataset, "value_type")
    if dataset.dtype.hasobject or value_type in ("object", "str"):
        return [Unreadable(_PICKLED)] * count
    if _is_empty(dataset):
        dtype = np.dtype(value_type if value_type in np.sctypeDict else np.int64)
        empty = item_column(Array.in_memory(frame.place, np.zeros(0, dtype)), dtype)
        return [typed(empty, value_type)] * count
    if dataset.ndim == 2 and not dataset.attrs.get("transposed"):
        return [Unreadable("a very old pandas stored it by columns. Write it again")] * count
    if dataset.id.get_type().get_class() == h5t.BITFIELD:
        value_type = "bool"
    return split_block(typed(frame.columns(name, dataset)[()], value_type), count)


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
    values = frame.read(frame.columns(name, dataset)[()])
    if dataset.dtype.hasobject:
        pickled = _pickles.parse(values.values.tobytes()).value
        array = pickled_numpy.as_numpy(pickled) if isinstance(pickled, _pickles.Call) else None
        if not isinstance(array, np.ndarray):
            raise ValueError(f"{name} is not an array of labels")
        return list(array)
    if dataset.dtype.kind == "S":
        return list(values.decode(frame.encoding, "surrogateescape"))
    if kind == "category":
        categories = [*_index(frame, f"{name}_categories"), float("nan")]
        return [categories[code] for code in values]
    if kind == "bool":
        return [bool(value) for value in values]
    # The label of a date would be whatever pandas prints for it, so `Frame.label` refuses these.
    return (
        values.tolist()
        if kind in ("integer", "float") and "freq" not in dataset.attrs
        else [[]] * len(values)
    )
