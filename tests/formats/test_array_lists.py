"""Lists of samples read alike from memory, from torch.save and from NumPy's object arrays."""

import fractions
import pickle

import numpy as np
import pytest
import torch

import batchmill as bm
from support.arrays import objects, plain


@pytest.fixture(params=["memory", "pt", "npy"])
def open_rows(request, tmp_path):
    def open_rows(rows):
        if request.param == "pt":
            torch.save(rows, tmp_path / "a.pt")
        elif request.param == "npy":
            np.save(tmp_path / "a.npy", objects(rows))
        return bm.Arrays(rows if request.param == "memory" else tmp_path)

    return open_rows


def beside_labels(values):
    return [{"v": value, "y": n} for n, value in enumerate(values)]


def assert_rows(source, name, expected):
    source = source.select([name])
    for copy in (source, pickle.loads(pickle.dumps(source))):
        assert copy[:][name].tolist() == expected
        assert copy[[1, 0, 1]][name].tolist() == [expected[1], expected[0], expected[1]]
        assert copy[:0][name].tolist() == []
    assert [row for batch in bm.Loader(source, 2) for row in batch[name].tolist()] == expected


@pytest.mark.parametrize(
    "values",
    [
        [2**63 + 1, 7],
        [np.uint64(2**63 + 1), np.int64(7)],
        [np.uint64(2**60 + 1), -7],
        [2**60, 0.5],
        [[2**63 + 1, 7], [1, 2]],
        [[2**63 + 1], [], [2**60 + 1, 2]],
        [[[2**63 + 1], [3]], [[1], [2**60 + 1]]],
        [np.array([2**60 + 1]), np.array([])],
        [["a"], ["b", "é"], []],
        [["a", "b"], ["c", "d"]],
        [np.array(["a"]), np.array(["b", "c"])],
        [[[1], [2, 3]], [[4]], []],
        [[[1], [2, 3]], [[4, 5], []]],
        [[["a"], []], [["b", "c"]]],
        [(1, 2), (3,)],
        [[[1, 2, 3, 4]], []],
        [np.ones((2, 4), "f4"), [], np.array([])],
        [np.arange(4).reshape(2, 2), np.arange(6).reshape(2, 3), np.zeros((2, 0), int)],
        [np.arange(8).reshape(2, 2, 2), np.arange(6).reshape(1, 3, 2)],
        [np.str_(""), np.str_("a")],
    ],
    ids=lambda values: " ".join(repr(values).split()),
)
def test_a_field_reads_exactly(open_rows, values):
    expected = plain([list(v) if isinstance(v, tuple) else v for v in values])
    assert_rows(open_rows(beside_labels(values)), "v", expected)


@pytest.mark.parametrize(
    "values",
    [
        [2**53 + 1, 0.5],
        [2**63, -1],
        [2**64, 1],
        [2**2000, 1],
        [np.int64(2**53 + 1), 1j],
        [[2**53 + 1, 0.5], [1, 2]],
        [[2**53 + 1], [0.5]],
        [[2**63], [-1]],
        [[[2**53 + 1], [0.5]], [[1], [2]]],
        [[2**64], [1]],
        [1, None],
        [[1], None],
        [{"a": 1}, None],
        ["a", 1],
        [1, [1, 2]],
        [fractions.Fraction(1, 3), 1],
        [np.zeros(2, "f4"), np.zeros(2, "i2")],
        [np.zeros((1, 2, 3)), np.zeros((1, 2, 4))],
    ],
    ids=lambda values: " ".join(repr(values).split())[:50],
)
def test_a_field_that_cannot_be_read_exactly_blocks_no_other(open_rows, values):
    source = open_rows(beside_labels(values))
    with pytest.raises(bm.UnsupportedError, match="lack 'v"):
        source[:]
    assert plain(list(source.select(list(source.schema))[:].values())) == [[0, 1]]
    with pytest.raises(bm.Error, match="'v'"):
        source.select(["v"])


def test_a_missing_field_or_an_odd_key_blocks_no_other(open_rows):
    source = open_rows([{"y": 0, frozenset([1]): 1}, {"y": 1, "note": "a", ((1,), 2): 1}])
    assert_rows(source, "y", [0, 1])
    with pytest.raises(bm.UnsupportedError, match="'note'.*row 1 has"):
        source.select(["note"])


def test_a_varying_number_of_dicts_is_a_ragged_column_for_each_key(open_rows):
    found = [[{"box": [1, 2], "kind": "a"}, {"box": [3, 4], "kind": "b"}], []]
    source = open_rows(beside_labels(found))
    assert_rows(source, "v/box", [[[1, 2], [3, 4]], []])
    assert_rows(source, "v/kind", [[b"a", b"b"], []])


@pytest.mark.parametrize(
    "values",
    [
        [torch.arange(6).reshape(3, 2).T, torch.arange(10).reshape(2, 5), torch.ones(2, 0).long()],
        [torch.rand(2, 3, 2), torch.rand(1, 4, 2)],
        [torch.tensor([]), torch.arange(8).reshape(2, 4)],
        [[], torch.arange(3)],
        [[torch.arange(2), torch.arange(3)], [torch.arange(1)]],
    ],
)
def test_ragged_and_empty_tensors(tmp_path, values):
    torch.save(beside_labels(values), tmp_path / "a.pt")
    assert_rows(bm.Arrays(tmp_path / "a.pt"), "v", plain(values))
    assert_rows(bm.Arrays(beside_labels(values)), "v", plain(values))


def test_lists_of_text_read_across_files_where_one_has_equal_lengths(tmp_path):
    torch.save(beside_labels([["a"], ["b"]]), tmp_path / "0.pt")
    torch.save(beside_labels([["c"], []]), tmp_path / "1.pt")
    assert_rows(bm.Arrays(tmp_path, columns=["v"]), "v", [[b"a"], [b"b"], [b"c"], []])
    assert list(bm.Arrays(tmp_path / "0.pt")[:]) == ["v/0", "y"]


@pytest.mark.parametrize(
    "values",
    [[2**63, 1], [["a"], ["b", "c"]], [[], torch.ones(1)], [np.array(["a"]), np.array(["b"])]],
)
def test_odd_lists_beside_tensors(tmp_path, values):
    torch.save({"x": torch.arange(2), "v": values}, tmp_path / "a.pt")
    source = bm.Arrays(tmp_path / "a.pt")
    assert list(source[:]) == ["x", "v"]
    assert_rows(source, "v", plain(values))


def test_ragged_text_arrays_in_a_named_list(tmp_path):
    torch.save({"a": beside_labels([np.array(["a"]), np.array(["b", "c"])])}, tmp_path / "a.pt")
    assert list(bm.Arrays(tmp_path).schema) == ["a/v", "a/y"]


def test_nested_lists_in_memory_are_told_apart_by_their_contents():
    one, other = (bm.Arrays(beside_labels([[text], []]))._identity() for text in "ab")
    assert one != other
