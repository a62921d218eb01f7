"""Lists packed into rows of one length."""

import functools
import pickle
from collections import Counter

import h5py
import numpy as np
import pytest
import torch

import batchmill as bm
from batchmill.sources.views import packs
from support.sampled import flattened, stint

pytestmark = pytest.mark.filterwarnings("ignore:.*(shuffle_window|are repeated)")


def documents(folder, lengths, kind="tfrecord"):
    """`x` counts all the tokens from 1, and `y` is its negative."""
    ends = np.cumsum([0, *lengths])
    tokens = np.arange(1, ends[-1] + 1)
    if kind == "hdf5":
        with h5py.File(folder / "a.h5", "w") as file:
            file.create_dataset("x", data=tokens, chunks=(min(50, len(tokens)),), compression=1)
            file["y"], file["ends"] = -tokens, ends
        return bm.HDF5(folder / "a.h5", [bm.Variable(name, offsets="ends") for name in "xy"])
    with bm.TFRecordWriter(folder / "a.tfrecord", "gzip" if kind == "gzip" else None) as writer:
        writer.write_batch({"x": bm.Ragged(tokens, ends), "y": bm.Ragged(-tokens, ends)})
    return bm.TFRecord(folder / "a.tfrecord", dict.fromkeys("xy", bm.VarLen("int64")))


def segments_of(batch):
    for row, numbers, positions in zip(
        batch["x"], batch["segments"], batch["positions"], strict=True
    ):
        used = np.count_nonzero(numbers)
        assert not numbers[used:].any() and not positions[used:].any() and not row[used:].any()
        assert numbers[0] == 1 and set(np.diff(numbers[:used])) <= {0, 1}
        for number in range(1, numbers.max() + 1):
            assert positions[numbers == number].tolist() == list(range(sum(numbers == number)))
            yield row[numbers == number].tolist()


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("seed", range(18))
def test_unpacking_gives_back_every_token_once(tmp_path, seed, split):
    rng = np.random.default_rng(seed)
    length = int(rng.integers(1, 40))
    lengths = [3 * length, *rng.lognormal(2, 1, rng.integers(1, 900)).astype(int)]
    source = documents(tmp_path, lengths, ["tfrecord", "gzip", "hdf5"][seed % 3])
    packed = source.pack(["x", "y"], length, split=split, fill={"y": 9}, too_long="cut")
    packed = pickle.loads(pickle.dumps(packed))
    found = []
    for batch in bm.Loader(packed, 7, shuffle=True, shuffle_window=40_000):
        assert np.array_equal(batch["y"], np.where(batch["segments"] > 0, -batch["x"], 9))
        found += segments_of(batch)
    ends = np.cumsum([0, *lengths])
    own_cuts = [
        end + np.arange(0, count, length) for end, count in zip(ends, lengths, strict=False)
    ]
    cuts = np.union1d(ends, np.arange(0, ends[-1], length) if split else np.concatenate(own_cuts))
    assert sorted(found) == [
        part.tolist() for part in np.split(np.arange(1, ends[-1] + 1), cuts[1:-1])
    ]
    assert not split or len(packed) == -(-ends[-1] // length)
    assert np.array_equal(packed.select(["positions"])[:]["positions"], packed[:]["positions"])
    assert sum(file.rows for file in packed.files) == len(packed)


def test_best_fit_takes_the_longest_first_and_pads_little(tmp_path):
    packed = documents(tmp_path, [2, 7, 3, 13, 0, 5]).pack("x", 10)
    assert list(map(len, segments_of(packed[:]))) == [10, 7, 3, 5, 3, 2]
    lengths = np.random.default_rng(0).lognormal(4, 1, 20_000).astype(int)
    assert 1 - lengths.sum() / (256 * len(documents(tmp_path, lengths).pack("x", 256))) < 0.01


@pytest.mark.parametrize("split", [False, True])
def test_ranks_take_equal_steps_and_resume_on_other_ranks(tmp_path, split):
    lengths = np.random.default_rng(0).integers(1, 30, 3000)
    packed = documents(tmp_path, lengths, "hdf5").pack("x", 16, split=split)
    make = functools.partial(bm.Loader, packed, 5, shuffle=True, shuffle_window=100_000)
    steps, state = stint(make, 4, steps=31)
    rows = flattened(steps + stint(make, 3, state)[0])
    assert set(np.ravel(rows)) - {0} == set(range(1, lengths.sum() + 1))
    assert len(packed) <= len(rows) < len(packed) + 3


def test_packs_keep_to_neighbouring_blocks(tmp_path):
    source = documents(tmp_path, np.random.default_rng(0).integers(1, 30, 20_000), "hdf5")
    for split in (False, True):
        loader = bm.Loader(
            source.pack("x", 16, split=split), 64, shuffle=True, shuffle_window="1MB"
        )
        tokens = sum(np.count_nonzero(batch["x"]) for batch in loader)
        assert loader.stats()["blocks_decoded"] < 1.2 * tokens / 50


def test_lengths_are_scanned_once_for_each_version_of_the_files(tmp_path, monkeypatch):
    first = len(documents(tmp_path, [3] * 5000).pack("x", 9))
    with monkeypatch.context() as patch:
        patch.setattr(packs, "scan_lengths", None)
        again = bm.TFRecord(tmp_path / "a.tfrecord", dict.fromkeys("xy", bm.VarLen("int64")))
        assert (first, len(again.pack("x", 6))) == (1667, 2500)
    assert len(documents(tmp_path, [4] * 5000).pack("x", 9)) == 2500


def test_items_may_be_vectors_and_a_source_may_be_empty():
    frames = bm.Arrays({"x": bm.Ragged(np.ones((5, 2), "f4"), np.array([0, 3, 5]))})
    assert frames.pack("x", 6, fill=-1)[0]["x"].tolist() == [[1, 1]] * 5 + [[-1, -1]]
    assert list(bm.Loader(frames.subset([]).pack("x", 6), 2)) == []


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_cumulative_lengths_keep_attention_within_segments(tmp_path, kind):
    batch = documents(tmp_path, [8, 3, 4, 6]).pack("x", 8)[:]
    found = bm.cumulative_lengths(kind(batch["segments"]))
    assert (
        found.tolist() == [0, 8, 14, 16, 20, 23, 24]
        and found.dtype == kind(np.zeros(0, "i4")).dtype
    )


def test_what_cannot_be_packed_is_named(tmp_path):
    with bm.TFRecordWriter(tmp_path / "a") as writer:
        for count in (2, 3):
            writer.write({"x": [1] * count, "y": [1, 1], "n": 1})
    source = bm.TFRecord(tmp_path / "a", {"x": None, "y": bm.VarLen("int8"), "n": None})
    with pytest.raises(bm.SchemaError, match="a, record 1.*'y' has 2 items and 'x' has 3"):
        source.pack(["x", "y"], 4)
    with pytest.raises(bm.SchemaError, match="'n' is .* only lists of numbers"):
        source.pack("n", 4)
    with pytest.raises(ValueError, match="for 'y', fill 300 does not fit int8"):
        source.pack("y", 4, fill=300)
    assert Counter(source.pack("x", 4, split=True)[:]["segments"].ravel()) == {1: 3, 2: 2, 0: 3}


def test_a_long_row_of_several_columns_needs_a_choice():
    lists = bm.Ragged(np.arange(1, 10), np.array([0, 2, 9]))
    source = bm.Arrays({"tokens": lists, "labels": lists})
    with pytest.raises(bm.SchemaError, match="row 1: it has 7 items.*too_long="):
        source.pack(["tokens", "labels"], 4)
    for too_long, last in {"cut": 9, "truncate": 6, "drop": 2}.items():
        for split in (False, True):
            packed = source.pack(["tokens", "labels"], 4, too_long=too_long, split=split)[:]
            assert sorted(packed["labels"][packed["segments"] > 0]) == list(range(1, last + 1))
    assert source.pack("tokens", 4)[:]["tokens"].max() == 9
