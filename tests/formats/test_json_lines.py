"""JSON Lines reads as `json.loads` does."""

import json
import math
import pickle

import numpy as np
import pyarrow as pa
import pytest

import batchmill as bm
from batchmill.cli.main import main
from support.tables import leaves_of, random_table, values_of
from support.texts import PACKINGS, write_lines


def opened(tmp_path, text, *arguments, **options):
    (tmp_path / "a.jsonl").write_bytes(text if isinstance(text, bytes) else text.encode())
    return bm.JSONLines(tmp_path / "a.jsonl", *arguments, **options)


def shuffled_keys(value, rng):
    """Also leaves out some that are null."""
    if isinstance(value, dict):
        keys = [key for key in rng.permutation(list(value)) if value[key] is not None or key == "b"]
        return {key: shuffled_keys(value[key], rng) for key in keys}
    return [shuffled_keys(item, rng) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(40))
def test_random_objects_in_several_files(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table = random_table(rng, [pa.int64(), pa.float64(), pa.string(), pa.bool_()], rare=False)

    def plain(value):
        return value.decode() if isinstance(value, bytes) else str(value)

    rows = json.loads(json.dumps(table.to_pylist(), default=plain), parse_int=lambda n: int(n[:18]))
    rows = [shuffled_keys(row, rng) for row in rows]
    for number, packing in enumerate(PACKINGS):
        own = rows[len(rows) * number // 5 : len(rows) * (number + 1) // 5]
        write_lines(tmp_path / f"{number}.jsonl{packing[-4:]}", own, packing, ensure_ascii=seed % 2)
    source = pickle.loads(pickle.dumps(bm.JSONLines(tmp_path)))
    if list(source.schema):
        assert values_of(source[:]) == leaves_of(pa.Table.from_struct_array(pa.array(rows)))


def test_escapes_and_numbers(tmp_path):
    lines = [
        r'{"s": "\"\\\/\b\f\n\r\t\u0000\u00e9\ud83d\ude00 é", "i": -9223372036854775808, "f": 1}',
        r'{"f": NaN, "i": 9223372036854775807, "s": "\ud800 \\ud800 \udc00",'
        r' "u": 18446744073709551615}',
        r'{"f": -Infinity, "i": 1, "i": 2, "s": ""}',
        r'{"f": 1e999, "i": -0, "s": "x"}',
        r'{"f": 0.1234567890123456789e-5, "i": 0, "s": "y"}',
    ]
    rows, found = list(map(json.loads, lines)), values_of(opened(tmp_path, "\n".join(lines))[:])
    assert found["s"] == [rows[0]["s"].encode(), "\ufffd \\ud800 \ufffd".encode(), b"", b"x", b"y"]
    assert found["i"] == [row["i"] for row in rows]
    assert found["u"] == [row.get("u") for row in rows]
    assert found["f"] == [None if math.isnan(row["f"]) else row["f"] for row in rows]


def test_an_integer_that_a_float_would_round_needs_a_dtype(tmp_path):
    source = opened(tmp_path, '{"x": 0.5}\n{"x": 9007199254740993}')
    with pytest.raises(bm.SchemaError, match="record 1.*9007199254740993"):
        source[:]
    assert source.select(["x"], "float64")[1]["x"] == 2**53


def test_a_value_of_no_regular_type_is_its_json(tmp_path):
    metas = [{"a": 1}, "é", [1, 2.5, None], 10**30, {}]
    rows = [{"meta": meta, "huge": 10**30, "fine": {"n": 1}} for meta in metas]
    path = write_lines(tmp_path / "a.jsonl", rows)
    batch = bm.open(path)[:]
    assert list(map(json.loads, batch["meta"])) == metas
    assert (batch["huge"][0], batch["fine/n"][0]) == (b"1" + b"0" * 30, 1)
    assert bm.JSONLines(path, {"fine": bm.Fixed("bytes")})[0] == {"fine": b'{"n":1}'}
    mappings = write_lines(tmp_path / "b.jsonl", [{"votes": {f"user{n}": n}} for n in range(999)])
    assert bm.JSONLines(mappings)[998] == {"votes": b'{"user998":998}'}


def test_a_key_that_first_appears_late(tmp_path):
    write_lines(tmp_path / "0.jsonl", [{"a": 1}] * 50_000)
    write_lines(tmp_path / "1.jsonl", [{"a": 1}] * 50_000 + [{"a": 2.5, "late": 7}])
    source = bm.open(tmp_path)
    assert values_of(source[-2:]) == {"a": [1, 2.5], "late": [None, 7]}
    with pytest.raises(bm.SchemaError, match="late/valid"):
        bm.JSONLines(tmp_path, ["late"])[:1]
    assert bm.JSONLines(tmp_path, {"late": bm.Fixed("int8", default=-1)})[0] == {"late": -1}


def test_specs_shape_and_pad_lists(tmp_path):
    specs = {"xy": bm.Fixed("float32", (2,)), "ids": bm.VarLen("int32", pad=-1, max_len=2)}
    batch = opened(tmp_path, '{"xy":[1,2],"ids":[1,2,3]}\n{"xy":[3,4.5],"ids":[]}', specs)[:]
    assert (batch["xy"].tolist(), batch["ids"].tolist()) == ([[1, 2], [3, 4.5]], [[1, 2], [-1, -1]])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_bad_line_is_named_by_its_number_or_skipped(end, tmp_path):
    text = end.join(['\ufeff{"a": 1}', "", "  ", '{"a": oops}', "7", '{"a": 2}', '{"a": "cu'])
    with pytest.raises(bm.CorruptDataError, match=r"a\.jsonl: line 4: it is no JSON"):
        opened(tmp_path, text)
    with pytest.warns(UserWarning, match="and 2 more"):
        source = opened(tmp_path, text, on_error="skip")
    assert source[:]["a"].tolist() == [1, 2]
    assert [entry.reason[:6] for entry in source.skipped] == ["line 4", "line 5", "line 7"]
    assert "cut" in source.skipped[2].reason
    assert main(["verify", str(tmp_path)]) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps([{"a": 1}] * 3), "one JSON array.*jq"),
        (json.dumps([{"a": 1}] * 3, indent=2), "one JSON array.*jq"),
        (json.dumps({"a": 1}, indent=2) * 2, "several lines.*jq"),
        ('{"a": 1,\n "b": 2}\n', "several lines.*jq"),
        ('{"a": 1}'.encode("utf-16"), "UTF-16"),
        ('{"a":' + "[" * 9999 + "]" * 9999 + "}", "line 1: it nests deeper than the limit of 1000"),
        ("a,b\n1,2\n", "CSV"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_another_form_is_named_with_its_cure(text, cause, on_error, tmp_path):
    with pytest.raises(bm.UnsupportedError, match=cause):
        opened(tmp_path, text, on_error=on_error)


def test_a_line_past_the_limit_is_refused(tmp_path):
    import zstandard

    with zstandard.open(tmp_path / "a.jsonl.zst", "wb") as file:
        file.write(b'{"a": "')
        for _ in range(300):
            file.write(b"x" * 2**20)
    with pytest.raises(bm.UnsupportedError, match="line 1: .* limit of 256 MiB"):
        bm.open(tmp_path / "a.jsonl.zst")


def test_json_files_of_a_folder_are_data_unless_they_are_about_it(tmp_path):
    write_lines(tmp_path / "a/00.json", [{"n": 0}])
    write_lines(tmp_path / "b/01.json.gz", [{"n": 1}], ".gz")
    (tmp_path / "README.md").write_text("# A card")
    (tmp_path / "dataset_info.json").write_text('{"rows": 2}')
    for paths in (tmp_path, tmp_path / "*/*"):
        assert bm.JSONLines(paths)[:]["n"].tolist() == [0, 1]
    assert bm.open(tmp_path)[:]["n"].tolist() == [0, 1]
    assert main(["index", str(tmp_path), "--publish"]) == 0
    assert bm.JSONLines(tmp_path)[:]["n"].tolist() == [0, 1]


@pytest.mark.parametrize("first", ["```json", "# exported today"])
def test_a_line_above_the_objects_is_named_by_open_or_skipped(tmp_path, first):
    (path := tmp_path / "a.jsonl").write_text(f'{first}\n{{"a": 1}}\n')
    with pytest.raises(bm.CorruptDataError, match="a.jsonl: line 1: it is no JSON"):
        bm.open(path)
    with pytest.warns(UserWarning, match="line 1"):
        assert bm.open(path, on_error="skip")[:]["a"].tolist() == [1]
