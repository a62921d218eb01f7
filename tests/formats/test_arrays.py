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
        ({"x": bm.Ragged(np.zeros(2), np.array([0, 9]))}, ValueError),
        ({"x": "no-such-file.npy"}, FileNotFoundError),
    ],
)
def test_bad_arguments(given, error):
    with pytest.raises(error):
        bm.Arrays(given)[:]


def test_what_is_no_column_must_be_left_out_by_name():
    given = {"image": np.zeros((3, 2)), "f8": torch.ones(3).to(torch.float8_e5m2)}
    with pytest.raises(bm.UnsupportedError, match="lack 'f8'.*select"):
        bm.Arrays(given)[:]
    assert list(bm.Arrays(given).select(["image"])[:]) == ["image"]


def test_masked_values_are_nan_or_flagged():
    source = bm.Arrays({"n": np.ma.masked_equal([1, 2], 1), "x": np.ma.masked_equal([1.0, 2.0], 2)})
    batch = source[:]
    assert (batch["n"].tolist(), batch["n/valid"].tolist()) == ([0, 2], [False, True])
    np.testing.assert_array_equal(batch["x"], [1, np.nan])
    with pytest.raises(bm.SchemaError, match="row 0.*n/valid"):
        source.select(["n"])[:]


def test_a_tensor_dataset():
    dataset = torch.utils.data.TensorDataset(torch.arange(3), torch.ones(3))
    assert_reads(bm.Arrays(dataset), {"0": np.arange(3), "1": np.ones(3, "f4")})


@pytest.mark.parametrize("suffix", ["npz", "pt"])
def test_files_that_may_be_one_sample_each_need_their_axis(tmp_path, suffix):
    def save(name, **values):
        path, values = tmp_path / f"{name}.{suffix}", {"image": np.zeros((3, 2)), **values}
        np.savez(path, **values) if suffix == "npz" else torch.save(values, path)
        return path

    paths = [save(n, age=n, note="a") for n in range(2)]
    for given in (paths, {"x": paths}, save("lone", label=1)):
        with pytest.raises(bm.Error, match="axis=None"):
            bm.Arrays(given)[:]
    assert len(bm.Arrays(paths, columns=["image"])[:]["image"]) == 6
    assert list(bm.Arrays(paths[0])[:]) == ["image"]


def side_by_side(folder, x, y):
    """Each column's files, given as name:rows, go into a folder of their own."""
    for column, files in {"x1": x, "y": y}.items():
        for name, rows in (file.split(":") for file in files.split()):
            path = folder / column / f"{name}.npy"
            path.parent.mkdir(exist_ok=True, parents=True)
            np.save(path, np.zeros(int(rows)))
    return bm.Arrays({"x": folder / "x1/**/*.npy", "y": folder / "y/**/*.npy"})


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("1:2 2:3", "2:3 3:2"),
        ("1:2 2:3", "1:3 2:2"),
        ("1:2 2:2", "2:2 3:2"),
        ("x-10:2 x-11:2", "y-20:2 y-21:2"),
        ("ann:2 bob:2", "ann:2 cy:2"),
        ("1:1 10:1 2:1", "01:1 02:1 10:1"),
        ("1:2 2:2 3:2", "1:3 2:3"),
    ],
)
def test_files_that_do_not_pair_are_refused(tmp_path, x, y):
    with pytest.raises(bm.SchemaError, match="'x' and 'y' do not pair"):
        side_by_side(tmp_path, x, y)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("x-0:2 x-1:4", "y-0:2 y-1:4"),
        ("img_001:2 img_002:4", "mask1:2 mask2:4"),
        ("testx:2 trainx:4", "testy:2 trainy:4"),
        ("a/image_0:2 b/image_1:4", "a/label_0:2 b/label_1:4"),
        ("0:2 1:4", "all:6"),
        ("0:1 1:2 2:1 3:2", "0:3 1:3"),
    ],
)
def test_files_that_pair_are_read_in_silence(tmp_path, x, y):
    assert len(side_by_side(tmp_path, x, y)[:]["y"]) == 6
