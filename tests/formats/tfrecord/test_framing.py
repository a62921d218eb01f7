"""Frames and compression: what is whole reads, and what is not says where."""

import gzip
import json
import zlib

import numpy as np
import pytest

import batchmill as bm
from support.examples import (
    COMPRESSORS,
    as_protobuf_reads,
    example,
    frames,
    header,
    records_in,
    write,
)
from support.numbered import numbers, write_numbered

RECORDS = [b"foo", b"", b"a longer record, this one", b"\0" * 20, b"end"]
WHOLE = frames(*RECORDS)
STARTS = [len(frames(*RECORDS[:i])) for i in range(len(RECORDS) + 1)]


@pytest.fixture
def read(tmp_path):
    def read_bytes(content, **options):
        (tmp_path / "data").unlink(missing_ok=True)
        (tmp_path / "data").write_bytes(content)
        return bm.TFRecord(tmp_path / "data", raw=True, **options)[:]["record"].tolist()

    return read_bytes


def test_known_frames(read):
    assert read(bytes.fromhex("000000000000000029039807d8ea82a2")) == [b""]
    assert read(bytes.fromhex("0300000000000000b099490e666f6f618abefe")) == [b"foo"]


@pytest.mark.parametrize("content", [b"", gzip.compress(b""), zlib.compress(b"")])
def test_an_empty_shard_has_no_rows_and_no_damage(read, content):
    assert read(content) == read(content, on_error="skip") == []


@pytest.mark.parametrize("length", [376, 35_615, 40_056, 559_903])
def test_a_length_that_looks_like_compression_is_plain(read, length):
    assert read(frames(bytes(length))) == [bytes(length)]


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_members_are_all_read_wherever_they_are_cut(read, compress):
    for cut in range(len(WHOLE) + 1):
        assert read(compress(b"") + compress(WHOLE[:cut]) + compress(WHOLE[cut:])) == RECORDS


@pytest.mark.parametrize("junk", [b"\0", b"\0" * 512, b"junk after the end"])
@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_bytes_after_a_compressed_stream_are_an_error(read, compress, junk):
    with pytest.raises(bm.CorruptDataError, match="data: record 5"):
        read(compress(WHOLE) + junk)


def test_compression_that_is_named_must_be_right(read):
    assert read(gzip.compress(WHOLE), compression="GZIP") == RECORDS
    assert read(WHOLE, compression=None) == read(WHOLE, compression="") == RECORDS
    for content, named in [
        (WHOLE, "gzip"),
        (zlib.compress(WHOLE), "gzip"),
        (gzip.compress(WHOLE), ""),
    ]:
        with pytest.raises(bm.UnsupportedError, match=r"the file is .*, but was opened as"):
            read(content, compression=named, on_error="skip")


def test_a_damaged_header_that_looks_compressed_is_damage(read):
    content = flipped(frames(bytes(376), b"next"), 9)
    with pytest.warns(UserWarning, match="checksum"):
        assert read(content, compression=None, on_error="skip") == [b"next"]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (bytes(12), "not TFRecord"),
        (gzip.compress(b"some text that was compressed"), "Is this TFRecord"),
    ],
)
def test_a_file_of_no_known_format_is_taken_for_damage(read, content, says):
    with pytest.raises(bm.CorruptDataError, match=says):
        read(content)
    with pytest.warns(UserWarning, match=says):
        assert read(content, on_error="skip") == []


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_a_cut_inside_a_frame_names_its_record_and_skipping_keeps_those_before(read, compression):
    for cut in set(range(len(WHOLE))) - set(STARTS):
        content = COMPRESSORS[compression](WHOLE[:cut])
        whole = int(np.searchsorted(STARTS, cut)) - 1
        place = f"data: record {whole} at offset {STARTS[whole]}"
        with pytest.raises(bm.CorruptDataError, match=f"{place}.* cut"):
            read(content)
        with pytest.warns(UserWarning, match=place):
            assert read(content, on_error="skip") == RECORDS[:whole]


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_a_compressed_stream_cut_anywhere_is_an_error(read, compression):
    content = COMPRESSORS[compression](WHOLE)
    for cut in range(1, len(content)):
        with pytest.raises(bm.CorruptDataError, match="cut"):
            read(content[:cut])
        decoded = zlib.decompressobj(47).decompress(content[:cut])
        with pytest.warns(UserWarning, match="cut"):
            kept = read(content[:cut], on_error="skip")
        assert kept == RECORDS[: np.searchsorted(STARTS, len(decoded), "right") - 1]


def flipped(content, at, bits=0x55):
    return content[:at] + bytes([content[at] ^ bits]) + content[at + 1 :]


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_any_changed_byte_is_an_error_and_skipping_loses_just_its_record(read, compression):
    for at in range(len(WHOLE)):
        content = COMPRESSORS[compression](flipped(WHOLE, at))
        hit = int(np.searchsorted(STARTS, at, "right")) - 1
        place = f"record {hit} at offset {STARTS[hit]}"
        with pytest.raises(bm.CorruptDataError, match=f"data.*{place}.*checksum"):
            read(content)
        with pytest.warns(UserWarning, match=place):
            assert read(content, on_error="skip") == RECORDS[:hit] + RECORDS[hit + 1 :]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_any_changed_byte_of_a_compressed_stream_gives_the_data_or_an_error(read, compression):
    content = COMPRESSORS[compression](WHOLE)
    errors = 0
    for at in range(len(content)):
        assert set(read(flipped(content, at), on_error="skip")) <= set(RECORDS)
        try:
            assert read(flipped(content, at)) == RECORDS
        except bm.CorruptDataError:
            errors += 1
    assert errors >= len(content) - 8  # A gzip header has a time and such, which nothing checks.


@pytest.mark.filterwarnings("ignore:Left out")
def test_skipping_finds_the_next_frame_after_lost_or_added_bytes(read):
    middle = STARTS[2] + 20
    assert read(WHOLE[:middle] + WHOLE[middle + 9 :], on_error="skip") == RECORDS[:2] + RECORDS[3:]
    assert read(WHOLE + bytes(777) + WHOLE, on_error="skip") == RECORDS * 2


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("fill", [b"\0", b"\xff", b"\1\0\0\0\0\0\0\0", b"eleven byte"])
def test_skipping_finds_a_frame_after_any_amount_of_filler(read, compression, fill):
    edges = [n + d for n in (14, 1680, 3360, 1 << 18, 1 << 20) for d in range(-13, 3)]
    filler = fill * (2 << 20)
    for size in edges:
        content = frames(b"a") + filler[:size] + frames(b"", b"b")
        packed = gzip.compress(content, 1) if compression else content
        assert read(packed, on_error="skip") == [b"a", b"", b"b"], size


@pytest.mark.filterwarnings("ignore:Left out")
def test_skipping_gets_through_a_file_full_of_false_headers(read):
    content = frames(b"a") + (header(2_000_001) + b"?") * 300_000 + bytes(2_000_100) + frames(b"b")
    assert read(content, on_error="skip") == [b"a", b"b"]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_very_many_damaged_places_are_counted(tmp_path, compression):
    content = flipped(frames(b"x"), 12) * 100_007 + frames(b"good")
    (tmp_path / "a").write_bytes(COMPRESSORS[compression](content))
    source = bm.TFRecord(tmp_path / "a", raw=True, on_error="skip")
    assert source[:]["record"].tolist() == [b"good"]
    assert source.skipped[-1].reason == "7 more damaged places are not listed"


@pytest.mark.filterwarnings("ignore:Left out")
def test_frames_inside_a_damaged_record_do_not_become_rows(read):
    content = frames(b"first", frames(b"inner") + b"!", b"last")
    for at in range(len(frames(b"first")), len(content) - len(frames(b"last"))):
        assert read(flipped(content, at), on_error="skip") == [b"first", b"last"]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(("compression", "number"), [(None, 999), (None, 2**60), ("gzip", 2**60)])
def test_a_payload_of_eight_bytes_is_not_taken_for_a_header(read, compression, number):
    content = bytes(12) + frames(number.to_bytes(8, "little"))[12:] + WHOLE
    assert read(COMPRESSORS[compression](frames(b"a") + content), on_error="skip") == [
        b"a",
        *RECORDS,
    ]


def test_skipped_lists_each_loss_and_len_stays_true(tmp_path):
    (tmp_path / "a").write_bytes(flipped(WHOLE, 13))
    (tmp_path / "b").write_bytes(b"not records at all")
    (tmp_path / "c").write_bytes(WHOLE)
    with pytest.warns(UserWarning, match="and 1 more") as caught:
        source = bm.TFRecord(tmp_path, raw=True, on_error="skip")
    assert [warning.filename for warning in caught] == [__file__]
    assert len(source) == 9
    assert source.files == [(str(tmp_path / "a"), 4), (str(tmp_path / "c"), 5)]
    assert [entry.path for entry in source.subset([0]).skipped] == [str(tmp_path / n) for n in "ab"]


def test_verify_can_be_turned_off(read):
    assert read(flipped(WHOLE, 12, 1), verify=False)[0] == b"goo"


def test_a_bad_checksum_is_raised_at_its_batch_after_all_earlier_ones(tmp_path):
    records = [example(n=[n]) for n in range(100)]
    (tmp_path / "a").write_bytes(flipped(frames(*records), len(frames(*records[:58])) - 5))
    batches = iter(bm.Loader(bm.TFRecord(tmp_path / "a"), 10, num_threads=4))
    assert numbers(next(batches) for _ in range(5)) == list(range(50))
    with pytest.raises(bm.CorruptDataError, match="a, record 57 at offset"):
        next(batches)


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("length", [2**31 - 1, 2**31, 2**63, 2**64 - 1])
def test_a_huge_length_with_a_right_checksum_is_refused(read, compression, length):
    with pytest.raises(bm.Error, match=r"cut|limit is 2 GiB"):
        read(COMPRESSORS[compression](header(length) + b"only this"))


@pytest.mark.parametrize("level", [0, 1, 6])
@pytest.mark.parametrize("members", [1, 7, 600])
def test_a_large_compressed_file_is_read_from_its_access_points(tmp_path, level, members):
    rng = np.random.default_rng(level)
    sizes = [*rng.integers(0, 3000, 2000), 2_500_000, *rng.integers(0, 300_000, 15)]
    records = [rng.integers(0, 9, size, np.uint8).tobytes() for size in sizes]
    with bm.TFRecordWriter(tmp_path / "plain") as writer:
        for record in records:
            writer.write_record(record)
    pieces = np.array_split(np.fromfile(tmp_path / "plain", np.uint8), members)
    (tmp_path / "a").write_bytes(b"".join(gzip.compress(piece, level) for piece in pieces))

    source = bm.TFRecord(tmp_path / "a", raw=True)
    rows = rng.permutation(len(records))
    assert source[rows]["record"].tolist() == [records[row] for row in rows]
    loader = bm.Loader(source, 100)
    assert [record for batch in loader for record in batch["record"]] == records
    assert 5 <= loader.stats()["blocks_decoded"] <= 8


def test_plain_and_compressed_files_read_as_one_run(tmp_path):
    for shard, compression in enumerate([None, "gzip", "zlib", None]):
        write_numbered(tmp_path / f"part-{shard}", 50, 50 * shard, compression)
    assert sorted(numbers(bm.Loader(bm.TFRecord(tmp_path), 16, shuffle=True))) == list(range(200))


def test_every_public_file_reads_as_in_protobuf(corpus):
    folder = corpus / "tfrecord"
    for entry in json.loads((folder / "manifest.json").read_text()):
        path = folder / entry["name"]
        decompress = {"gzip": gzip.decompress, "zlib": zlib.decompress}.get(
            entry["compression"], bytes
        )
        records = records_in(decompress(path.read_bytes()))
        assert len(records) == entry["records"]
        assert bm.TFRecord(path, raw=True)[:]["record"].tolist() == records
        if entry["kind"] == "other proto":
            with pytest.raises(bm.SchemaError, match=f"{entry['name']}.*raw=True"):
                bm.TFRecord(path)
            continue
        batch = bm.TFRecord(path)[:]
        expected = [as_protobuf_reads(record) for record in records]
        assert set(batch) >= {name for row in expected for name in row if row[name]}
        for name, column in batch.items():
            for found, row in zip(column.tolist(), expected, strict=True):
                assert repr(flat(found)) == repr(flat(row.get(name, []))), (path, name)
    assert len(bm.TFRecord(folder / "ydf_toy.tfe-tfrecord@2")) == 4


def flat(value):
    return [leaf for item in value for leaf in flat(item)] if isinstance(value, list) else [value]


def test_records_without_features_are_rows(tmp_path):
    source = bm.TFRecord(write(tmp_path / "a", [b"", b"\x0a\x00"]))
    assert (len(source), source.schema, source[:]) == (2, {}, {})
