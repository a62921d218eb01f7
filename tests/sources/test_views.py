"""Views against the same operations on Python lists."""

import pickle
import random

import numpy as np
import pytest

import batchmill as bm
from support.examples import example, write
from support.numbered import numbered, write_numbered


def rows_of(batch):
    columns = {name: column.tolist() for name, column in batch.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A source, its rows, and the file of each."""
    folder = tmp_path_factory.mktemp("views")
    rows, files = [], []
    for shard, (count, compression) in enumerate(
        [(23, None), (0, None), (1, "zlib"), (30, "gzip")]
    ):
        part = [
            {"n": n, "ids": list(range(n % 4)), "text": b"x" * (n % 3)}
            for n in range(len(rows), len(rows) + count)
        ]
        records = [example(n=[r["n"]], ids=r["ids"], text=[r["text"]]) for r in part]
        write(folder / str(shard), records, compression)
        rows += part
        files += [shard] * count
    return bm.TFRecord(folder), rows, files


def random_view(rng, source, rows, files, step):
    names = list(source.schema)
    kind = rng.choice(["subset", "concat", "zip", "select", "index", "windows"])
    if kind == "subset":
        chosen = [rng.randrange(len(rows)) for _ in range(len(rows))]
        chosen = sorted(chosen) if rng.random() < 0.5 else chosen
        gaps = np.cumsum(np.diff(chosen, prepend=0) != 1)
        runs = [(gap, files[i]) for gap, i in zip(gaps, chosen, strict=True)]
        return source.subset(chosen), [rows[i] for i in chosen], runs
    if kind == "concat":
        return bm.concat([source, source]), rows * 2, files + [(step, file) for file in files]
    if kind == "zip":
        other = source.select({f"copy{step}": names[0]})
        return bm.zip(other, source), [{f"copy{step}": r[names[0]]} | r for r in rows], files
    if kind == "select":
        kept = rng.sample(names, rng.randint(1, len(names)))
        return source.select(kept), [{name: row[name] for name in kept} for row in rows], files
    if kind == "index":
        return (
            source.with_index(f"i{step}"),
            [r | {f"i{step}": i} for i, r in enumerate(rows)],
            files,
        )
    length, stride = rng.randint(1, 3), rng.randint(1, 4)
    runs = np.split(
        np.arange(len(rows)), [i for i in range(1, len(rows)) if files[i] != files[i - 1]]
    )
    starts = [i for run in runs for i in run[: max(0, len(run) - length + 1) : stride]]
    windows = [{name: [r[name] for r in rows[i : i + length]] for name in names} for i in starts]
    run_of = {i: number for number, run in enumerate(runs) for i in run}
    return source.windows(length, stride), windows, [run_of[i] for i in starts]


@pytest.mark.filterwarnings("ignore:.*shuffle.window")
@pytest.mark.parametrize("seed", range(60))
def test_views_of_views_give_the_rows_they_describe(stored, seed):
    rng = random.Random(seed)
    source, rows, files = stored
    for step in range(3):
        if rows:
            source, rows, files = random_view(rng, source, rows, files, step)
    source = pickle.loads(pickle.dumps(source))
    assert len(source) == len(rows)
    if not rows:
        with pytest.raises(ValueError, match="no window"):
            source[:]
        return
    assert rows_of(source[:]) == rows
    for shuffle, window in [(False, None), (True, None), (False, 600), (True, 600)]:
        loader = bm.Loader(source.with_index("#"), 7, shuffle=shuffle, shuffle_window=window)
        found = sorted((row for batch in loader for row in rows_of(batch)), key=lambda r: r["#"])
        assert found == [row | {"#": i} for i, row in enumerate(rows)]


def test_views_count_their_rows_by_file(stored):
    source = stored[0]
    counts = lambda view: [file.rows for file in view.files]  # noqa: E731
    assert counts(source.with_index()) == [23, 0, 1, 30]
    assert counts(source.subset([53, 0, 23, 0])) == [2, 0, 1, 1]
    assert counts(source.windows(4, 2)) == [10, 0, 0, 14]
    assert counts(bm.concat([source.subset([]), source])) == [0, 0, 0, 0, 23, 0, 1, 30]


def test_rows_are_named_as_in_numpy():
    source, values = numbered(10), np.arange(10)
    for index in [
        slice(None, None, -3),
        [-1, 0, 0],
        values % 3 == 0,
        range(2, 5),
        [],
        np.uint8([9]),
    ]:
        assert source[index]["n"].tolist() == values[index].tolist()
    assert source[-1] == source[np.int32(9)] == {"n": 9}
    assert [row["n"] for row in source] == values.tolist()
    for index in [10, -11, [0, 10], np.array([2**63], np.uint64)]:
        with pytest.raises(IndexError, match="outside a source of 10 rows"):
            source[index]
    for index in [1.0, [0.5], [[0]], "n", [True]]:
        with pytest.raises((TypeError, ValueError)):
            source[index]


def test_a_subset_keeps_its_own_copy_of_the_indices():
    indices = np.array([1, 2])
    view = numbered(5).subset(indices)
    indices[:] = 10**9
    assert view[:]["n"].tolist() == [1, 2]


def test_a_split_is_a_partition_that_no_release_changes():
    parts = [part[:]["n"].tolist() for part in numbered(10).split([0.5, 0.3, 0, 0.2], seed=1)]
    assert parts == [[0, 3, 6, 7, 9], [1, 5, 8], [], [2, 4]]
    assert parts[0] != numbered(10).split([0.5, 0.5], seed=2)[0][:]["n"].tolist()
    with pytest.raises(ValueError, match="add up to 1"):
        numbered(10).split([0.5, 0.4])


def test_sources_that_do_not_fit_together_are_refused(tmp_path):
    other = bm.TFRecord(write(tmp_path / "floats", [example(n=[1.0])]))
    with pytest.raises(bm.SchemaError, match=r"float32.* in source 1 \(.*floats\), but .*int64"):
        bm.concat([numbered(3), other])
    with pytest.raises(ValueError, match=r"has 1 rows, but source 0 has 3"):
        bm.zip(numbered(3), other)
    with pytest.raises(ValueError, match="more than one source has a column 'n'"):
        bm.zip(numbered(1), other)
    assert len(bm.concat([bm.TFRecord(write(tmp_path / "empty", [])), other])[:]["n"]) == 1


def test_closing_ends_a_source_and_its_views_but_not_its_batches_or_its_base(tmp_path):
    source = bm.TFRecord(write_numbered(tmp_path / "a", 10))
    with source.subset([1, 2]) as view:
        inner, batch = view.with_index(), view[:]
    for closed in (view, inner):
        with pytest.raises(ValueError, match="closed"):
            closed[0]
    assert batch["n"].tolist() == [1, 2]
    assert source[3] == {"n": 3}
