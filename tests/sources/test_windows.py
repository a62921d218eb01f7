"""Windows with offsets for each column."""

import h5py
import numpy as np
import pytest

import batchmill as bm
from support.arrays import assert_reads, random_values
from support.fields import write_any


def windows_of(values, rows, offsets, pad):
    at = np.add.outer(rows, np.array(offsets, int))
    valid = (at >= 0) & (at < len(values))
    taken = values[np.clip(at, 0, len(values) - 1)]
    if pad not in (None, "edge"):
        taken[~valid] = pad
    return taken, valid


@pytest.mark.parametrize("seed", range(40))
def test_windows_are_those_of_numpy_within_each_group(tmp_path, seed):
    rng = np.random.default_rng(seed)
    pad, stride = [None, "edge", 7][seed % 3], int(rng.integers(1, 4))
    offsets = {
        "a": range(rng.integers(-3, 1), rng.integers(1, 5)),
        "b": rng.integers(-4, 5, 3).tolist(),
        "c": int(rng.integers(-1, 2)),
    }
    groups = [
        {name: random_values(rng, "i2", (length, 3)[: 1 + (name != "b")]) for name in offsets}
        for length in [20, *rng.integers(1, 25, 3)]
    ]
    arrays = {f"g{n}/{name}": each[name] for n, each in enumerate(groups) for name in each}
    kind, path = write_any(rng, tmp_path, arrays)
    reach = np.concatenate([[0], *map(np.ravel, offsets.values())]) * (pad is None)

    expected = {}
    for name, own in offsets.items():
        spans = [np.arange(-reach.min(), len(g[name]) - reach.max(), stride) for g in groups]
        found = [windows_of(g[name], at, own, pad) for g, at in zip(groups, spans, strict=True)]
        expected[name], expected[f"ok/{name}"] = map(np.concatenate, zip(*found, strict=True))
    source = kind(path, groups="g*").windows(offsets, stride, pad=pad, mask="ok")
    assert_reads(source, {name: expected[name] for name in source.schema})
    assert source.schema.keys() == expected.keys()


def test_windows_never_cross_a_trajectory_and_take_text(tmp_path):
    steps = bm.Arrays({"x": np.arange(6).reshape(2, 3)}, axis=(0, 1))
    assert steps.windows(2)[:]["x"].tolist() == [[0, 1], [1, 2], [3, 4], [4, 5]]
    words = bm.Arrays({"w": np.array(["a", "bc"])})
    assert words.windows(2, pad="edge")[:]["w"].tolist() == [[b"a", b"bc"], [b"bc", b"bc"]]
    with pytest.raises(bm.SchemaError, match='no number pads. Use pad="edge"'):
        words.windows(2, pad=0)
    with pytest.raises(ValueError, match="pad"):
        steps.windows(2, pad=0.5)


def test_overlapping_windows_decode_a_chunk_about_once(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=np.ones((4000, 4096), "u1"), chunks=(1, 4096), compression=1)

    def decoded(length):
        source = bm.HDF5(tmp_path / "a.h5").windows(length)
        loader = bm.Loader(source, 8, shuffle=True, shuffle_window="8MB")
        assert sum(len(batch["x"]) for batch in loader) == 3985
        return loader.stats()["blocks_decoded"] / 4000

    assert decoded({"x": range(16)}) < 1.5
    assert decoded(16) < 1.5
