import json
import pickle
import traceback

import numpy as np
import pytest

import batchmill as bm


def parse(records):
    rows = [json.loads(record) for record in records]
    ids = [row["ids"] for row in rows]
    values = np.array([value for row in ids for value in row], np.int32)
    return {
        "n": np.array([row["n"] for row in rows]),
        "name": [row["name"] for row in rows],
        "ids": bm.Ragged(values, np.cumsum([0, *map(len, ids)])),
    }


def lines(tmp_path, parser=parse, **replaced):
    """Two files of 100 rows."""
    for name, first in (("a", 0), ("b", 100)):
        rows = [{"n": n, "name": f"é{n}", "ids": [n] * (n % 3)} for n in range(first, first + 100)]
        text = [replaced.get(f"{name}{i}", json.dumps(row)) for i, row in enumerate(rows)]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(text))
    return bm.Records(tmp_path / "*.jsonl", bm.Delimited(), parser)


def test_the_schema_is_what_the_function_gives(tmp_path):
    source = pickle.loads(pickle.dumps(lines(tmp_path)))
    assert source.schema == {
        "n": bm.Fixed("int64"),
        "name": bm.Fixed("bytes"),
        "ids": bm.VarLen("int32"),
    }
    batch = source[[101, 0]]
    assert batch["name"].decode() == ["é101", "é0"]
    assert batch["ids"].tolist() == [[101, 101], []]
    assert source[[]]["n"].dtype == np.int64


def test_views_and_loaders_work_and_report_the_slow_path(tmp_path):
    loader = bm.Loader(lines(tmp_path).select(["n"], "int16"), 16, shuffle=True, num_threads=3)
    assert sorted(n for batch in loader for n in batch["n"].tolist()) == list(range(200))
    assert "the parser parse is a Python function" in str(loader.stats())


@pytest.mark.parametrize(
    ("line", "place"), [("a3", "a.jsonl, record 3"), ("b7", "b.jsonl, record 7")]
)
def test_a_failure_names_its_record_and_keeps_the_traceback(tmp_path, line, place):
    with pytest.raises(
        bm.CorruptDataError, match=f"{place} at offset .* JSONDecodeError"
    ) as caught:
        list(bm.Loader(lines(tmp_path, **{line: "{"}).subset(range(2, 190)), 64, shuffle=True))
    cause = caught.value.__cause__
    assert isinstance(cause, json.JSONDecodeError)
    assert "parse" in [frame.name for frame in traceback.extract_tb(cause.__traceback__)]
    assert "".join(traceback.format_exception(caught.value)).count("Traceback") <= 4


def test_a_failure_of_no_single_record_names_the_batch(tmp_path):
    source = lines(
        tmp_path, lambda records: {"x": np.zeros(len(records)) + 1 // (len(records) - 5)}
    )
    with pytest.raises(bm.CorruptDataError, match="record 10 at .* together with 4 more"):
        source[10:15]


def test_a_column_that_changes_its_type_names_the_record(tmp_path):
    source = lines(tmp_path, b9='{"n": 0.5, "name": "", "ids": []}')
    with pytest.raises(bm.SchemaError, match="b.jsonl, record 9 .* 'n' as .*float64"):
        source[:]


@pytest.mark.parametrize(
    ("parser", "error", "cause"),
    [
        (lambda records: [1], bm.SchemaError, "must return a dict"),
        (lambda records: {"x": [{}] * len(records)}, TypeError, "must give 'x' as a numeric"),
        (lambda records: {"x": [None] * len(records)}, bm.SchemaError, "record 0.*None for 'x'"),
        (lambda records: {"x": np.zeros(len(records) + 1)}, bm.SchemaError, "2 rows of 'x' for 1"),
        (lambda r: {f"x{len(r)}": r}, bm.SchemaError, "column 'x1' that the schema lacks"),
    ],
)
def test_what_is_no_batch_is_refused(tmp_path, parser, error, cause):
    with pytest.raises(error, match=cause):
        lines(tmp_path, parser)[:8]


def test_an_interrupt_passes_through(tmp_path):
    def interrupted(records):
        if len(records) == 2:
            raise KeyboardInterrupt
        return {"line": records}

    with pytest.raises(KeyboardInterrupt):
        lines(tmp_path, interrupted)[:2]


def test_an_empty_file_needs_no_function_that_takes_no_records(tmp_path):
    (tmp_path / "a").touch()
    source = bm.Records(tmp_path / "a", bm.Delimited(), lambda r: {"x": np.stack(list(r))})
    assert list(bm.Loader(source, 4)) == []
