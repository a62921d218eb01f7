"""Lines as people and their editors save them."""

import json
import pickle
import random
import re

import numpy as np
import pytest

import batchmill as bm

TEXT = bm.Delimited(text=True)
BOM = b"\xef\xbb\xbf"


def parse(records):
    rows = [json.loads(record) for record in records]
    return {"n": np.array([row["n"] for row in rows], np.int8), "s": [row["s"] for row in rows]}


@pytest.fixture
def source_of(tmp_path):
    def make(content, framing=TEXT, parser=None):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        path.write_bytes(content)
        return bm.Records(path, framing, parser)

    return make


def test_any_mix_of_line_ends_blanks_and_marks_gives_the_lines(source_of):
    rng = random.Random(0)
    for _ in range(200):
        pieces = [b"a", b"b c", b" ", b"\t", b"\n", b"\r", b"\r\n", b"\n" + BOM]
        content = rng.choice([b"", BOM]) + b"".join(rng.choices(pieces, k=rng.randrange(12)))
        lines = [line for line in content.replace(BOM, b"").splitlines() if line.strip()]
        passed = rng.randrange(2)
        source = source_of(content, bm.Delimited(header_lines=passed, text=True))
        assert source[:]["record"].tolist() == lines[passed:]


def test_the_option_has_its_own_index(tmp_path):
    (tmp_path / "a").write_bytes(b"line\n\n" * 1000)
    assert [len(bm.Records(tmp_path / "a", f)) for f in (bm.Delimited(), TEXT)] == [2000, 1000]

    assert pickle.loads(pickle.dumps(TEXT)) == TEXT != bm.Delimited()
    with pytest.raises(ValueError, match="takes no delimiter"):
        bm.Delimited(b";", text=True)


@pytest.mark.parametrize("content", [b"", BOM, b"\r\n \n"])
def test_a_file_without_records_has_the_columns_of_one_with(source_of, content):
    whole = source_of(b'{"n": 1, "s": "x"}', parser=parse)
    assert source_of(content, parser=parse).schema == whole.schema


@pytest.mark.parametrize(
    ("content", "error", "says"),
    [
        ("{}".encode("utf-16"), bm.UnsupportedError, "UTF-16"),
        (b"version https://git-lfs.github.com/spec/v1\n", bm.UnsupportedError, "Git LFS"),
        (b"```json\n", bm.CorruptDataError, "The record is b'```json'"),
        (
            b'{"n": 1, "s": "x"}\n{"n": 1, "s": null}',
            bm.SchemaError,
            "19: the parser parse gave None",
        ),
    ],
)
def test_what_is_not_a_line_of_data_is_named(source_of, content, error, says):
    with pytest.raises(error, match=re.escape(says)):
        source_of(content, parser=parse)


def test_a_readme_is_no_data_and_a_binary_format_is_no_text(tmp_path):
    (tmp_path / "lines.txt").write_text("a row\n")
    (tmp_path / "README.md").write_text("about the rows\n")
    assert bm.Records(tmp_path, TEXT)[:]["record"].tolist() == [b"a row"]
    np.savez(tmp_path / "a.npz", x=np.arange(99))
    with pytest.raises(bm.UnsupportedError, match="a.npz.*zip"):
        bm.Records(tmp_path / "a.npz", TEXT)
