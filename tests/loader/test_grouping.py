"""Pools by value and by length hold the rows that NumPy would pick."""

import h5py
import numpy as np
import pytest
import torch

import batchmill as bm


def rows_of(pools):
    return {key: pool.select(["index"])[:]["index"].tolist() for key, pool in pools.items()}


@pytest.mark.parametrize("classes", [1, 3, 300])
def test_values_are_grouped_across_many_batches(classes):
    labels = np.random.default_rng(classes).integers(0, classes, 100_000)
    labels[:40_000].sort()
    pools = bm.Pools.by_column(bm.Arrays({"label": labels}).with_index(), "label")
    assert rows_of(pools) == {key: np.flatnonzero(labels == key).tolist() for key in range(classes)}


def test_nan_is_one_value_in_every_batch():
    labels = np.tile([np.nan, 1.5], 40_000)
    pools = bm.Pools.by_column(bm.Arrays({"label": labels}).with_index(), "label")
    assert list(rows_of(pools).values()) == [list(range(1, 80_000, 2)), list(range(0, 80_000, 2))]


def write_hdf5(path, rows):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", (len(rows),), h5py.vlen_dtype("i8"), compression="gzip")
        for n, row in enumerate(rows):
            dataset[n] = row
    return bm.HDF5(path)


def write_tensors(path, rows):
    torch.save([{"x": torch.tensor(row)} for row in rows], path)
    return bm.Arrays(path)


def write_records(path, rows, **options):
    with bm.TFRecordWriter(path, "gzip") as writer:
        writer.write_batch({"x": rows, "text": [b"x" * len(row) for row in rows]})
    return bm.TFRecord(path, **options)


SOURCES = {
    "hdf5": write_hdf5,
    "tensors": write_tensors,
    "memory": lambda _, rows: bm.Arrays([{"x": row} for row in rows]),
    "padded": lambda *args: write_records(*args, features={"x": bm.VarLen("int32", pad=0)}),
    "text": lambda *args: write_records(*args).select({"x": "text"}),
    "cast": lambda *args: write_hdf5(*args).select(["x"], dtype="float32"),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_lengths_are_found_in_every_kind_of_column(tmp_path, kind):
    lengths = np.random.default_rng(0).integers(0, 30, 1500)
    source = SOURCES[kind](tmp_path / "a", [np.arange(n) for n in lengths])
    order = np.random.default_rng(1).permutation(3000)
    for view, rows in [
        (source, lengths),
        (bm.concat([source] * 2).subset(order), lengths[order % 1500]),
    ]:
        pools = bm.Pools.by_length(view.with_index(), "x", [10, 20])
        assert rows_of(pools) == {n: np.flatnonzero(rows // 10 == n).tolist() for n in range(3)}


def test_buckets_by_a_numeric_column_and_of_equal_count():
    seconds = np.random.default_rng(0).lognormal(size=1000)
    source = bm.Arrays({"seconds": seconds})
    found = bm.Pools.by_column(source, "seconds", boundaries=[0.5, 2])
    assert list(map(len, found.values())) == np.histogram(seconds, [0, 0.5, 2, np.inf])[0].tolist()
    quarters = bm.Pools.by_column(source, "seconds", boundaries=4)
    assert [sorted(pool[:]["seconds"]) for pool in quarters.values()] == np.sort(seconds).reshape(
        4, -1
    ).tolist()
    lists = bm.Arrays({"x": bm.Ragged(np.zeros(12), np.cumsum([0, 1, 1, 4, 1, 4, 1]))})
    assert [len(pool) for pool in bm.Pools.by_length(lists, "x", 3).values()] == [4, 2]
