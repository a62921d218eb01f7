"""Bit fields, such as PyTables' bools. h5py converts only those that fill their bytes, so they are
read as they are stored."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def bits_type(type: Any, field: tuple[str, ...] = ()) -> Any:
    """The HDF5 type that reads just this field of `type`, if it holds bits."""
    from h5py import h5t

    if not field:
        return type if innermost(type).get_class() == h5t.BITFIELD else None
    if type.get_class() != h5t.COMPOUND:
        return None
    name = field[0].encode(errors="surrogateescape")
    if (member := bits_type(type.get_member_type(type.get_member_index(name)), field[1:])) is None:
        return None
    alone = h5t.create(h5t.COMPOUND, member.get_size())
    alone.insert(name, 0, member)
    return alone


def innermost(type: Any) -> Any:
    from h5py import h5t

    while type.get_class() == h5t.ARRAY:
        type = type.get_super()
    return type


def read_bits(dataset: Any, type: Any, rows: np.ndarray) -> np.ndarray:
    """These ascending rows, in a type from `bits_type`."""
    from h5py import h5s

    space, inner = dataset.id.get_space(), dataset.shape[1:]
    space.select_none()
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else ():
        space.select_hyperslab((run[0], *[0] * len(inner)), (len(run), *inner), op=h5s.SELECT_OR)
    values = np.empty((len(rows), *inner), type.dtype)
    dataset.id.read(h5s.create_simple((len(rows), *inner)), space, values, type)
    return values


def single_value(dataset: Any) -> Any:
    """That of a dataset without axes."""
    from h5py import h5s

    if dataset.shape is None or (type := bits_type(dataset.id.get_type())) is None:
        return dataset[()]
    dataset.id.read(h5s.ALL, h5s.ALL, values := np.empty((), type.dtype), type)
    return values[()]


class Attributes(Mapping[str, Any]):
    """Those of a group or a dataset."""

    def __init__(self, node: Any) -> None:
        self._stored = node.attrs

    def __getitem__(self, name: str) -> Any:
        stored = self._stored.get_id(name)
        if stored.shape is None or (type := bits_type(stored.get_type())) is None:
            return self._stored[name]
        stored.read(values := np.empty(stored.shape, type.dtype), type)
        return values[()]

    def __contains__(self, name: object) -> bool:
        return name in self._stored

    def __iter__(self) -> Iterator[str]:
        yield from self._stored

    def __len__(self) -> int:
        return len(self._stored)
