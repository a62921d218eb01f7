"""Damage is an error that says where, and never a crash."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import batchmill as bm
from batchmill.cli.main import main
from support.tables import random_table

TABLE = pa.table({"id": np.arange(4000), "text": [f"row {n}" for n in range(4000)]})


def test_a_cut_file_is_named_or_skipped(tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-9])
    with pytest.raises(bm.CorruptDataError, match=r"b\.parquet: .* is cut"):
        bm.Parquet(tmp_path)
    with pytest.warns(UserWarning, match="Left out"):
        source = bm.Parquet(tmp_path, on_error="skip")
    assert (len(source), len(source.skipped)) == (4000, 1)


@pytest.mark.parametrize("writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_a_cut_arrow_file_is_named(writer, tmp_path):
    with writer(tmp_path / "a", TABLE.schema) as out:
        out.write_table(TABLE, 1000)
    whole = (tmp_path / "a").read_bytes()
    for size in (20, len(whole) // 2, len(whole) - 12):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(bm.CorruptDataError, match="cut"):
            bm.Arrow(tmp_path / "cut")


def test_a_flipped_bit_under_a_crc_names_its_page(tmp_path, capsys):
    path = tmp_path / "a.parquet"
    pq.write_table(TABLE, path, 2000, use_dictionary=False, write_page_checksum=True)
    assert main(["verify", str(path)]) == 0
    assert "not checked" not in capsys.readouterr().out
    data = bytearray(path.read_bytes())
    data[pq.read_metadata(path).row_group(1).column(1).data_page_offset + 500] ^= 4
    path.write_bytes(data)
    place = r'a\.parquet, row group 1, column "text", page 0 at offset \d+: .*CRC'
    with pytest.raises(bm.CorruptDataError, match=place):
        list(bm.Loader(bm.Parquet(path), 100))
    assert len(bm.Parquet(path, ["id"])[:]["id"]) == 4000
    assert main(["verify", str(path)]) == 1
    assert "row group 1" in capsys.readouterr().out


def test_verify_says_that_pages_have_no_crcs(tmp_path, capsys):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    assert main(["verify", str(tmp_path)]) == 0
    assert "no CRCs" in capsys.readouterr().out


@pytest.mark.parametrize("codec", ["snappy", "zstd", "gzip", "lz4", "brotli", "none"])
def test_a_page_that_declares_a_huge_size(codec, tmp_path):
    path, zeros = tmp_path / "a.parquet", pa.table({"x": np.zeros(2**18)})
    options = {"data_page_size": 2**30, "max_rows_per_page": 2**30, "use_dictionary": False}
    pq.write_table(zeros, path, compression=codec, **options)
    data = bytearray(path.read_bytes())
    assert data[6] == 0x15 and data[10] < 0x80  # The decoded size, in four bytes.
    data[7:11] = b"\xfe\xff\xff\x7f"
    path.write_bytes(data)
    with pytest.raises(bm.CorruptDataError, match=r'row group 0, column "x", page 0'):
        bm.Parquet(path)[:]


@pytest.mark.parametrize(("rows", "places"), [(1000, 1), (2**40, 1), (2**40, 2)])
def test_an_arrow_batch_that_declares_other_rows_than_it_has(rows, places, tmp_path):
    table = pa.table({"x": np.zeros(1234, np.int16)})
    with pa.ipc.new_stream(path := tmp_path / "a", table.schema) as out:
        out.write_table(table)
    true, false = (count.to_bytes(8, "little") for count in (1234, rows))
    path.write_bytes(path.read_bytes().replace(true, false, places))
    with pytest.raises(bm.CorruptDataError, match="rows"):
        bm.Arrow(path)


def test_an_encrypted_file_is_named_as_that(tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PARE" + bytes(99) + b"\x10\0\0\0PARE")
    with pytest.raises(bm.UnsupportedError, match="encrypted"):
        bm.open(tmp_path / "a.parquet")


@pytest.mark.parametrize("seed", range(30))
def test_random_damage_gives_rows_or_an_error_of_ours(seed, tmp_path):
    rng, path = np.random.default_rng(seed), tmp_path / "a"
    table = random_table(rng).slice(0, 40)
    if seed % 2:
        pq.write_table(table, path, compression="none", store_schema=False)
    else:
        with pa.ipc.new_stream(path, table.schema) as out:
            out.write_table(table)
    whole = path.read_bytes()
    for number in range(40):
        data = bytearray(whole)
        data[rng.integers(4, len(data))] = rng.integers(256)
        (damaged := tmp_path / str(number)).write_bytes(data)
        try:
            source = (bm.Parquet if seed % 2 else bm.Arrow)(damaged)
            rows = source[:100]
        except bm.Error as error:
            assert str(damaged) in str(error)
        else:
            assert {len(column) for column in rows.values()} <= {min(len(source), 100)}
