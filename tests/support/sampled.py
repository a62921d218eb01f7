"""Numbered rows, plain or in small compressed blocks, and runs over them on several ranks."""

import itertools

import h5py
import numpy as np

import batchmill as bm
from support.passes import saved

BLOCK_ROWS = 20
BLOCK_BYTES = BLOCK_ROWS * 8


def numbered(folder, first, count, compressed):
    """The column "x" counts from `first`."""
    if not compressed:
        return bm.Arrays({"x": np.arange(first, first + count)})
    with h5py.File(path := folder / f"{first}-{count}.h5", "w") as file:
        chunks = (min(count, BLOCK_ROWS),)
        file.create_dataset("x", data=np.arange(first, first + count), chunks=chunks, compression=1)
    return bm.HDF5(path)


def rows_of(item):
    return (item[1] if isinstance(item, tuple) else item)["x"].tolist()


def stint(make, world_size, state=None, steps=None):
    """Each step's rows on each rank, and the state after them."""
    ranks, states = [], []
    for rank in range(world_size):
        loader = make(rank=rank, world_size=world_size)
        if state:
            loader.load_state_dict(state)
        ranks.append(list(map(rows_of, itertools.islice(loader, steps))))
        states.append(saved(loader))
    assert all(each == states[0] for each in states)
    return list(zip(*ranks, strict=True)), states[0]


def flattened(steps):
    return [row for step in steps for batch in step for row in batch]
