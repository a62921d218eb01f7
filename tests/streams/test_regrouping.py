import collections

import numpy as np
import pytest

import batchmill as bm
from batchmill.columns import bytes_column
from support.passes import Watched, numbers

Pair = collections.namedtuple("Pair", "left right")


def test_filter_keeps_what_the_predicate_likes():
    assert list(bm.Stream(range(6)).filter(lambda x: x % 3 == 0)) == [0, 3]


def test_shuffle_permutes_anew_each_epoch_and_the_same_for_a_seed():
    def passes(seed):
        stream = bm.Stream(range(100)).shuffle(20, seed=seed)
        return [list(stream), list(stream)]

    first, second = passes(1)
    assert sorted(first) == sorted(second) == list(range(100))
    assert first != second
    assert passes(1) == [first, second] != passes(2)
    assert list(bm.Stream(range(100)).shuffle(20, seed=1).repeat(2)) == first + second
    assert max(number - place for place, number in enumerate(first)) == 19


def test_a_buffer_that_holds_everything_shuffles_uniformly():
    stream = bm.Stream(range(3)).shuffle(10)
    counts = collections.Counter(tuple(stream) for _ in range(1200))
    assert len(counts) == 6
    assert all(150 < count < 250 for count in counts.values())


def test_batch_stacks_each_field_of_a_nest():
    items = [{"pair": Pair(np.full(2, i, "f4"), i), "name": "é" * i, "l": [i, i]} for i in range(3)]
    (batch,) = bm.Stream(items).batch(3)
    assert (batch["pair"].left.shape, batch["pair"].left.dtype) == ((3, 2), np.float32)
    assert batch["pair"].right.tolist() == [0, 1, 2]
    assert batch["name"].decode() == ["", "é", "éé"]
    assert batch["l"].tolist() == [[0, 0], [1, 1], [2, 2]]


def test_batch_keeps_trailing_zero_bytes():
    assert next(iter(bm.Stream([b"a\0", b""]).batch(2))).tolist() == [b"a\0", b""]


@pytest.mark.parametrize(
    ("items", "error", "message"),
    [
        ([{"a": np.ones(1)}, {"a": np.ones(2)}], ValueError, r"item\['a'\], whose shape varies"),
        ([{"a": 1}, {"a": 1, "b": 2}], ValueError, "keys"),
        ([(1,), (1, 2)], ValueError, "tuple of 1"),
        ([1, "a"], TypeError, "int and str"),
        ([1, None], TypeError, "NoneType and int"),
    ],
)
def test_batch_refuses_items_that_do_not_match(items, error, message):
    with pytest.raises(error, match=message):
        list(bm.Stream(items).batch(2))


def test_rows_are_dicts_or_tuples_across_batches():
    loader = bm.Loader(bm.Arrays({"x": np.arange(5), "y": np.arange(10).reshape(5, 2)}), 2)
    expected = [(i, [2 * i, 2 * i + 1]) for i in range(5)]
    assert [(row["x"], row["y"].tolist()) for row in loader.rows()] == expected
    assert [(x, y.tolist()) for y, x in loader.rows("y", "x")] == expected
    assert list(loader.rows("x").prefetch()) == [(i,) for i in range(5)]


@pytest.mark.parametrize("dtype", [*"?bhilqBHILQefdgFD", ">i4", ">f8", "m8[s]", "U2", "O"])
def test_rows_of_an_array_are_what_indexing_it_gives(dtype):
    whole = np.arange(24).reshape(4, 3, 2).astype(dtype)
    for array in (whole, whole[::-1, :, 1], whole[::2, 1, 0], np.broadcast_to(whole[0], (2, 3, 2))):
        for (row,), expected in zip(bm.Stream([(array,)]).rows(), array, strict=True):
            assert (type(row), repr(row)) == (type(expected), repr(expected))
            if array.ndim > 1:
                assert row.__array_interface__ == expected.__array_interface__
                assert row.flags == expected.flags and row.base is expected.base


def test_rows_of_variable_columns_equal_indexing_them():
    names = bytes_column([b"a\0", b"", b"ccc"])
    batch = {
        "name": names,
        "ids": bm.Ragged(np.arange(4), np.array([0, 3, 3, 4])),
        "words": bm.Ragged(names, np.array([0, 0, 2, 3])),
    }
    rows = list(bm.Stream([batch, {"name": names[:0]}, {}]).rows())
    assert [row["name"] for row in rows] == names.tolist()
    assert [row["ids"].tolist() for row in rows] == [[0, 1, 2], [], [3]]
    assert [row["words"].tolist() for row in rows] == [[], [b"a\0", b""], [b"ccc"]]


def test_a_row_that_is_kept_never_changes_among_rows_that_are_dropped():
    rows, kept = iter(bm.Loader(numbers(30), 16).rows("x", "x")), []
    for number in range(0, 30, 3):
        kept.append(next(rows))
        assert [sum(next(rows)) for _ in range(2)] == [2 * number + 2, 2 * number + 4]
    assert kept == [(number, number) for number in range(0, 30, 3)]


def test_rows_undo_batch():
    for items in ([1, 2, 3], [(1, b"a"), (2, b"b"), (3, b"")], [{"x": 1}, {"x": 2}, {"x": 3}]):
        assert list(bm.Stream(items).batch(2).rows()) == items


def test_rows_of_pools_keep_their_key():
    loader = bm.Loader(bm.Pools({"a": numbers(2), "b": numbers(1)}), 2)
    assert list(loader.rows("x")) == [("a", (0,)), ("a", (1,)), ("b", (0,))]


def test_rows_can_be_shuffled_and_batched_again():
    loader = bm.Loader(numbers(20), 8)
    stream = loader.rows().filter(lambda row: row["x"] % 2).shuffle(10).batch(5)
    first, second = ([x for batch in stream for x in batch["x"]] for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(1, 20, 2))
    assert first != second


@pytest.mark.parametrize(
    ("batch", "names", "error", "message"),
    [
        ({"x": [1]}, ["y"], KeyError, "no column 'y'; the batch has"),
        ({"x": [1], "y": [1, 2]}, [], ValueError, "differ in length"),
        ({"x": [1], "n": 3}, [], TypeError, "column 'n' is one int"),
        ({"x": "text"}, [], TypeError, "column 'x' is one str"),
        (np.ones(2), ["x"], TypeError, "only a dict"),
        (bm.Bytes(np.zeros(2, np.uint8), np.array([0, 9])), [], ValueError, "outside its values"),
    ],
)
def test_rows_refuse_what_is_no_batch(batch, names, error, message):
    with pytest.raises(error, match=message):
        list(bm.Stream([batch]).rows(*names))


def test_closing_rows_closes_the_generator():
    source = Watched(lambda number: [number] * 2)
    rows = iter(bm.Stream(source).rows())
    next(rows)
    rows.close()
    assert source.closed.is_set()
    assert list(rows) == []
