import importlib
import pickle
import struct
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import batchmill as bm

SCHEMA = {
    "pair": bm.Fixed("uint8", 2),
    "ids": bm.VarLen("uint16"),
    "name": bm.Fixed("bytes"),
    "tags": bm.VarLen("bytes"),
}


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    includes = [f"-I{bm.get_include()}", f"-I{sysconfig.get_path('include')}"]
    flags = ["-shared", "-fPIC", "-std=c11", "-Wall", "-Werror"]
    flags += ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    code = Path(__file__).with_name("scripted_parser.c")
    subprocess.run(["cc", *flags, *includes, code, "-o", folder / "scripted_parser.so"], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("scripted_parser")


def put(column, data):
    return b"%d%c%b" % (column, len(data), data)


GOOD = put(0, b"ab") + put(1, b"cd")


@pytest.fixture
def scripted(tmp_path, plugin):
    def make(records, **specs):
        data = b"".join(struct.pack("<I", len(record)) + record for record in records)
        (tmp_path / "a.bin").write_bytes(data)
        parser = bm.NativeParser(plugin.capsule, SCHEMA | specs)
        return bm.Records(tmp_path / "a.bin", bm.LengthPrefixed(), parser)

    return make


def test_rows_are_all_that_the_parser_appends_to_them(scripted):
    rng = np.random.default_rng(0)
    records, expected = [], {name: [] for name in SCHEMA}
    for _ in range(500):
        pair = rng.bytes(2)
        ids, name, tags = (
            [rng.bytes(2 * rng.integers(0, 120)) for _ in range(rng.integers(0, 4))]
            for _ in range(3)
        )
        pieces = enumerate([[pair[:1], pair[1:]], ids, name, tags])
        records.append(b"".join(put(column, data) for column, parts in pieces for data in parts))
        row = [list(pair), np.frombuffer(b"".join(ids), "u2").tolist(), b"".join(name), tags]
        for column, value in zip(expected.values(), row, strict=True):
            column.append(value)
    source = scripted(records).with_index()
    for names in (list(SCHEMA), ["tags", "pair"], ["ids"]):
        loader = bm.Loader(source.select([*names, "index"]), 200, shuffle=True, num_threads=3)
        for batch in loader:
            for name in names:
                assert batch[name].tolist() == [expected[name][i] for i in batch["index"]]


def test_a_column_can_be_padded(scripted):
    source = scripted([put(0, b"ab") + put(1, b"\1\0\2\0"), put(0, b"ab")], ids=bm.VarLen("u2", 9))
    assert source[:]["ids"].tolist() == [[1, 2], [9, 9]]


@pytest.mark.parametrize(
    ("record", "error", "cause"),
    [
        (b"F", bm.CorruptDataError, "failed with its context"),
        (b"", bm.SchemaError, 'column "pair": the parser wrote 0 bytes, but a row has 2'),
        (put(0, b"a"), bm.SchemaError, 'column "pair": the parser wrote 1 bytes'),
        (put(0, b"a" * 255), bm.SchemaError, 'column "pair": the parser wrote 255 bytes'),
        (GOOD + put(1, b"a"), bm.SchemaError, 'column "ids": .* 3 bytes, .* no multiple of 2'),
    ],
)
def test_a_row_that_fails_or_has_the_wrong_size_is_named(scripted, record, error, cause):
    source = scripted([GOOD] * 70 + [record] + [GOOD] * 9)
    with pytest.raises(error, match=f"a.bin, record 70 at offset 840: {cause}"):
        source[:]
    assert source[71:]["pair"].tolist() == [list(b"ab")] * 9


def test_a_short_row_is_not_made_up_for_by_a_long_one(scripted):
    with pytest.raises(bm.SchemaError, match="record 0 .* wrote 1 bytes"):
        scripted([put(0, b"a"), put(0, b"abc")])[:]


@pytest.mark.parametrize(
    ("step", "error", "cause"),
    [
        (b"R", bm.Error, "a.bin, record 0 .* one of the next 1 .* bm_fail"),
        (b"B", bm.SchemaError, "a.bin, record 0 .* this row after a later one"),
        (b"P", bm.SchemaError, "a.bin, .* row 2 of only 2"),
        (b"H", MemoryError, None),
    ],
)
def test_misuse_of_the_interface_is_an_error(scripted, step, error, cause):
    with pytest.raises(error, match=cause):
        scripted([GOOD, GOOD + step])[:]


def test_inner_lists_are_checked_too(scripted):
    record = GOOD + put(3, b"x")
    with pytest.raises(bm.SchemaError, match="record 1 .* 1 strings, but a row has 2"):
        scripted([record + put(3, b""), record], tags=bm.Fixed("bytes", 2))[:]
    with pytest.raises(bm.SchemaError, match="record 1 .* 1 bytes, which is no multiple of 2"):
        scripted([GOOD, record], tags=bm.Sequence(bm.VarLen("int16")))[:]


def test_another_interface_version_is_refused(plugin):
    with pytest.raises(bm.UnsupportedError, match="interface version 2, .* has version 1"):
        bm.NativeParser(plugin.new_capsule(2), SCHEMA)


@pytest.mark.parametrize(
    ("specs", "error", "cause"),
    [
        ({"more": bm.Fixed("u1")}, ValueError, "writes 4 columns, but the schema has 5"),
        ({"ids": "int32"}, TypeError, "must map names to"),
        ({"ids": bm.VarLen("u2", max_len=3)}, ValueError, "cannot have max_len"),
        ({"pair": bm.Fixed("u1", default=0)}, ValueError, "cannot have default"),
        ({"tags": bm.Sequence(bm.VarLen("bytes"))}, ValueError, "3 deep"),
    ],
)
def test_a_schema_that_the_parser_cannot_fill_is_refused(plugin, specs, error, cause):
    with pytest.raises(error, match=cause):
        bm.NativeParser(plugin.capsule, SCHEMA | specs)


def test_another_librarys_capsule_is_refused():
    with pytest.raises(TypeError, match="the capsule that bm_capsule"):
        bm.NativeParser(importlib.import_module("datetime").datetime_CAPI, SCHEMA)


def test_a_fresh_process_imports_the_capsule(scripted, plugin):
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)[0]['pair'])"
    folder = Path(plugin.__file__).parent
    given = pickle.dumps(scripted([GOOD]))
    printed = subprocess.check_output([sys.executable, "-c", code], input=given, cwd=folder)
    assert printed == b"[97 98]\n"


def test_a_capsule_without_a_name_says_why_it_cannot_be_pickled(plugin):
    with pytest.raises(pickle.PicklingError, match="global of an imported module"):
        pickle.dumps(bm.NativeParser(plugin.new_capsule(1), SCHEMA))
