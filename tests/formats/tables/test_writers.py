"""Whoever wrote a file, its values are those that pyarrow reads."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import batchmill as bm
from support.tables import PLAIN, assert_holds, leaves_of, pick, random_table, values_of


def parquet_options(rng):
    return {
        "compression": pick(rng, ["none", "snappy", "zstd", "gzip", "lz4", "brotli"]),
        "data_page_version": pick(rng, ["1.0", "2.0"]),
        "data_page_size": pick(rng, [64, 1000, None]),
        "write_batch_size": pick(rng, [7, 1024]),
        "row_group_size": pick(rng, [500, None]),
        "use_dictionary": pick(rng, [True, False]),
        "dictionary_pagesize_limit": pick(rng, [100, None]),
        "write_page_index": pick(rng, [True, False]),
        "write_page_checksum": pick(rng, [True, False]),
        "write_statistics": pick(rng, [True, False]),
        "store_decimal_as_integer": pick(rng, [True, False]),
        "use_compliant_nested_type": pick(rng, [True, False]),
    }


@pytest.mark.parametrize("seed", range(120))
def test_parquet_that_pyarrow_wrote(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    pq.write_table(table, tmp_path / "a.parquet", **parquet_options(rng))
    assert_holds(bm.open(tmp_path / "a.parquet"), table, rng)


@pytest.mark.parametrize(
    ("encoding", "kinds"),
    [
        ("DELTA_BINARY_PACKED", [pa.int32(), pa.int64(), pa.uint64(), pa.int8()]),
        ("DELTA_LENGTH_BYTE_ARRAY", [pa.string()]),
        ("DELTA_BYTE_ARRAY", [pa.string(), pa.binary(3), pa.decimal128(30, 4)]),
        ("BYTE_STREAM_SPLIT", [pa.float32(), pa.float64(), pa.int64(), pa.float16(), pa.binary(3)]),
        ("RLE", [pa.bool_()]),
    ],
)
@pytest.mark.parametrize("seed", range(8))
def test_each_encoding(encoding, kinds, seed, tmp_path):
    rng = np.random.default_rng(seed)
    table = random_table(rng, kinds, flat=True)
    options = parquet_options(rng) | {"use_dictionary": False, "store_decimal_as_integer": False}
    pq.write_table(table, tmp_path / "a", column_encoding=encoding, **options)
    assert_holds(bm.Parquet(tmp_path / "a"), table, rng)


@pytest.mark.parametrize("seed", range(25))
def test_what_polars_and_duckdb_wrote_or_hold(seed, tmp_path):
    import duckdb
    import polars

    rng = np.random.default_rng(seed)
    table = random_table(rng, PLAIN, rare=False)
    frame, codec = polars.from_arrow(table), pick(rng, ["zstd", "snappy", "gzip", "lz4"])
    frame.write_parquet(tmp_path / "p.parquet", compression=codec, data_page_size=2000)
    frame.write_ipc(tmp_path / "p.arrow", compression=pick(rng, ["uncompressed", "lz4", "zstd"]))
    with duckdb.connect(config={"threads": 1}) as database:
        relation, version = database.from_arrow(table), pick(rng, ["V1", "V2"])
        relation.create_view("t")
        database.sql(f"COPY t TO '{tmp_path}/d.parquet' (CODEC {codec}, PARQUET_VERSION {version})")
        assert_holds(bm.Arrow(relation), table, rng)
    assert_holds(bm.Arrow(frame), table, rng)
    for path in tmp_path.iterdir():
        assert_holds(bm.open(path), table, rng)


@pytest.mark.parametrize("seed", range(15))
def test_what_fastparquet_wrote(seed, tmp_path, monkeypatch):
    import fastparquet.writer

    rng = np.random.default_rng(seed)
    frame = random_table(rng, PLAIN[:12], flat=True).to_pandas()
    frame["kind"] = frame.index.map(lambda row: f"k{row % 3}").astype("category")
    monkeypatch.setattr(fastparquet.writer, "DATAPAGE_VERSION", pick(rng, [1, 2]))
    codec = pick(rng, [None, "SNAPPY", "GZIP", "ZSTD"])
    fastparquet.write(str(tmp_path / "a"), frame, 400, codec, write_index=False)
    assert_holds(bm.open(tmp_path / "a"), pq.read_table(tmp_path / "a"), rng)


@pytest.mark.parametrize("seed", range(60))
def test_arrow_files_streams_and_slices(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table = random_table(rng).slice(pick(rng, [0, 3]))
    options = pa.ipc.IpcWriteOptions(compression=pick(rng, [None, None, "lz4", "zstd"]))
    writer = pick(rng, [pa.ipc.new_file, pa.ipc.new_stream])
    with writer(tmp_path / "a", table.schema, options=options) as out:
        out.write_table(table, pick(rng, [100, None]))
    assert_holds(bm.open(tmp_path / "a"), table, rng)
    assert_holds(bm.Arrow(table), table, rng)


def test_a_stream_whose_dictionary_grows_or_is_replaced(tmp_path):
    words = (["a", "b"], ["a", "b", "c"], ["z"])
    batches = [pa.record_batch({"w": pa.array(each).dictionary_encode()}) for each in words]
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    with pa.ipc.new_stream(tmp_path / "a", batches[0].schema, options=options) as out:
        for batch in batches:
            out.write_batch(batch)
    with pytest.warns(UserWarning, match="pyarrow loads all of it"):
        source = bm.Arrow(tmp_path / "a")
    assert list(source[:]["w"]) == [b"a", b"b", b"a", b"b", b"c", b"z"]


def test_the_formats_own_test_files(corpus):
    paths = sorted(corpus.glob("parquet/*.parquet"))
    assert len(paths) > 40
    for path in paths:
        table = pq.read_table(path, coerce_int96_timestamp_unit="us")
        source = bm.open(path)
        found, expected = values_of(source[:]), leaves_of(table)
        if path.name == "int96_from_spark.parquet":  # pyarrow wraps the last, of the year 290000.
            assert found["a"].pop() == 9089380393200000000
            expected["a"].pop()
        assert found == expected, path
