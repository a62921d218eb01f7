import gc
import pickle

import numpy as np
import pytest
import torch

import batchmill as bm
from batchmill.torch import Loader
from support.arrays import NUMERIC, assert_reads, objects, random_values


@pytest.mark.parametrize("seed", range(20))
def test_any_view_of_memory_reads_right(seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(rng.choice(NUMERIC)).newbyteorder(rng.choice(["<", ">"]))
    base = random_values(rng, dtype, (9, 8, 7, 6, 5)[: rng.integers(1, 6)])
    view = base.transpose(rng.permutation(base.ndim))
    view = view[tuple(slice(None, None, rng.choice([1, 1, 2, -1, -3])) for _ in view.shape)]
    source = bm.Arrays(view)
    assert_reads(source, {"data": view})
    assert_reads(pickle.loads(pickle.dumps(source)), {"data": view})


def test_overlapping_and_broadcast_rows():
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(5010), 11)
    columns = {"w": windows, "b": np.broadcast_to(np.arange(3), (5000, 3))}
    assert_reads(bm.Arrays(columns), columns)


def test_memory_is_not_copied_and_outlives_its_other_owners():
    values = np.zeros(100_000)
    source = bm.Arrays({"x": values})
    values[7] = 1
    batches = iter(bm.Loader(source, 8))
    del values, source
    gc.collect()
    assert next(batches)["x"][7] == 1


def test_tensors():
    x = torch.rand(4, 3, requires_grad=True)
    assert_reads(
        bm.Arrays((x.T[:3], torch.arange(3))), {"0": x.T.detach().numpy(), "1": np.arange(3)}
    )
    half = x.detach().bfloat16()
    for given in (half, list(half)):
        assert torch.equal(next(iter(Loader(bm.Arrays(given), 4)))["data"], half)


def test_a_list_is_rows():
    rows = [{"x": np.full(2, i, "f4"), "y": i, "name": str(i), "ids": [1] * i} for i in range(4)]
    expected = {
        "x": np.stack([row["x"] for row in rows]),
        "y": np.arange(4),
        "name": objects(list("0123")),
        "ids": objects([row["ids"] for row in rows]),
    }
    source = bm.Arrays(rows)
    assert_reads(source, expected)
    assert source.schema["ids"] == bm.VarLen("int64")


def test_a_batch_can_be_a_source_again():
    columns = {
        "text": objects(["a", "", "é"]),
        "ids": objects([[1], [], [2, 3]]),
        "n": np.arange(3),
    }
    assert_reads(bm.Arrays(bm.Arrays(columns)[:]), columns)


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"x": np.zeros(2), "y": np.zeros(3)}, ValueError),
        ({}, ValueError),
        ({"x": 5}, TypeError),
        (None, TypeError),
        ({"x": [1, "a"]}, TypeError),
        ({"x": [2**63, -1]}, TypeError),
        ({"x": np.ma.masked_equal([1, 2], 1)}, TypeError),
        ({"x": bm.Ragged(np.zeros(2), np.array([0, 9]))}, ValueError),
        ({"x": "no-such-file.npy"}, FileNotFoundError),
    ],
)
def test_bad_arguments(given, error):
    with pytest.raises(error):
        bm.Arrays(given)[:]
