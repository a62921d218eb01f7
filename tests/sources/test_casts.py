"""A cast that is asked for is made or refused, and reconciles files that differ in a dtype."""

import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
import torch

import batchmill as bm


def write_hdf5(path, columns):
    with h5py.File(path, "w") as file:
        for name, values in columns.items():
            file.create_dataset(name, data=values, compression="gzip")


WRITERS = {
    "h5": write_hdf5,
    "frame": lambda path, columns: pd.DataFrame(columns).to_hdf(path, key="df"),
    "npz": lambda path, columns: np.savez(path, **columns),
    "pt": lambda path, columns: torch.save({k: torch.tensor(v) for k, v in columns.items()}, path),
}
BIG = 2**53 + 1


@pytest.fixture(params=WRITERS)
def mixed(request, tmp_path):
    shards = [np.array([1, BIG]), np.array([3, 4], np.float32), np.array([True, False])]
    for n, x in enumerate(shards):
        WRITERS[request.param](
            tmp_path / f"{n}.{request.param}", {"x": x, "n": np.r_[2 * n, 2 * n + 1]}
        )
    return bm.open(tmp_path)


def test_each_file_is_cast_straight_to_the_dtype_asked_for(mixed):
    expected = [1, BIG, 3, 4, 1, 0]
    exact = pickle.loads(pickle.dumps(mixed.select(["n", "x"], dtype={"x": "int64"})))
    (batch,) = bm.Loader(exact, 6, shuffle=True)
    assert batch["x"].tolist() == [expected[n] for n in batch["n"]]
    stacked = mixed.subset([5, 2]).with_index().select({"both": ["x", "n"]}, dtype="float32")
    assert stacked[:]["both"].tolist() == [[0, 5], [3, 2]]
    with pytest.raises(bm.SchemaError, match=r"0\.\w+, row 1.*int8 cannot hold"):
        mixed.select(["x"], dtype="int8")[:]


def test_without_one_cast_the_column_is_refused_and_the_others_are_read(mixed):
    twice = {"a": "x", "b": "x"}, {"a": "float32", "b": "int64"}
    for read in (lambda: mixed[:], lambda: mixed.select(["x"]), lambda: mixed.select(*twice)):
        with pytest.raises(bm.SchemaError, match=r"1\.\w+: column 'x'.*float32.*int64.*dtype="):
            read()
    assert mixed.select(["n"])[:]["n"].tolist() == list(range(6))


def test_closing_the_source_closes_a_cast_of_it(mixed):
    cast = mixed.select(["x"], dtype="float64")
    mixed.close()
    with pytest.raises(ValueError, match="closed"):
        cast[:]


def test_one_dtype_for_all_is_refused_if_it_finds_no_numbers():
    source = bm.Arrays({"text": np.array(["1"]), "n": np.array([1])})
    assert source.select(["text", "n"], dtype="float32")[0] == {"text": b"1", "n": 1.0}
    with pytest.raises(bm.SchemaError, match="'text' is bytes, which cannot be cast to float32"):
        source.select(["text"], dtype="float32")


def test_integers_name_the_columns_of_a_frame_with_such_labels(tmp_path):
    pd.DataFrame(np.arange(6).reshape(2, 3)).to_hdf(tmp_path / "a.h5", key="df")
    source = bm.PandasHDF(tmp_path / "a.h5")
    assert source.select([2, np.int64(0)], dtype={2: "int8"})[1] == {"2": 5, "0": 3}
    batch = source.select({"x": range(2), "y": 2})[:]
    assert (batch["x"].tolist(), batch["y"].tolist()) == ([[0, 1], [3, 4]], [2, 5])
