"""`filter` and `hashed`."""

import pickle

import numpy as np
import pytest

import batchmill as bm
from support.numbered import numbers, write_numbered


@pytest.mark.parametrize("rows", [0, 1, 64, 1000, 70_001])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 1])
def test_filter_keeps_the_rows_that_a_mask_would(rows, share):
    scores = np.random.default_rng(rows).random(rows)
    source = bm.Arrays({"id": np.arange(rows), "score": scores})
    kept = pickle.loads(pickle.dumps(source.filter(lambda b: b["score"] < share, ["score"])))
    expected = np.flatnonzero(scores < share)
    assert np.array_equal(kept[:]["id"], expected)
    assert np.array_equal(kept[::-7]["id"], expected[::-7])
    if len(kept):
        shuffled = np.concatenate([b["id"] for b in bm.Loader(kept, 999, shuffle=True)])
        assert np.array_equal(np.sort(shuffled), expected)


def test_a_filter_of_compressed_files_shuffles_and_has_seams(tmp_path):
    write_numbered(tmp_path / "a", 3000, compression="gzip", filler=2000)
    kept = bm.TFRecord(tmp_path / "a").filter(lambda batch: batch["n"] % 10 < 3, "n")
    assert sorted(numbers(bm.Loader(kept, 64, shuffle=True))) == [
        n for n in range(3000) if n % 10 < 3
    ]
    assert (np.diff(kept.select(["n"]).windows(2)[:]["n"]) == 1).all()


def test_a_predicate_must_give_a_bool_for_each_row():
    with pytest.raises(ValueError, match="a bool for each"):
        bm.Arrays({"x": np.arange(4)}).filter(lambda batch: batch["x"], ["x"])


def bucket(value, buckets):
    """As the manual defines it."""
    if isinstance(value, bytes):
        number = 0xCBF29CE484222325
        for byte in value:
            number = (number ^ byte) * 0x100000001B3 % 2**64
        value = number
    value = (value + 0x9E3779B97F4A7C15) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return (value ^ value >> 31) % buckets


def test_hashes_are_those_of_the_manual_whatever_the_width():
    words, ids = [b"", b"cat", "é".encode()], [-1, 0, 77]
    lists = bm.Ragged(np.array(ids), np.array([0, 2, 2, 3]))
    source = bm.Arrays({"word": np.array(words), "id": np.array(ids, "i1"), "ids": lists})
    batch = source.hashed({"word": 1000, "id": 99, "ids": 99})[:]
    assert batch["word"].tolist() == [bucket(word, 1000) for word in words]
    assert batch["id"].tolist() == batch["ids"].values.tolist() == [bucket(n, 99) for n in ids]
    with pytest.raises(bm.SchemaError, match="only text and integers"):
        bm.Arrays({"x": np.ones(2)}).hashed({"x": 9})
