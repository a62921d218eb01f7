import bz2
import gc
import lzma
import pickle
import struct

import numpy as np
import pytest

import batchmill as bm

RECORDS = [b"alpha", b"", b"\0\xff\r", b"x" * 100, b"omega"]


def write(path, data):
    path.write_bytes(data)
    return path


def prefixed(records, format="<I"):
    return b"".join(struct.pack(format, len(record)) + record for record in records)


def records_of(source):
    return source[:]["record"].tolist()


def pairs(data):
    return np.arange(0, len(data), 2), np.full(len(data) // 2, 2)


FRAMINGS = [bm.FixedSize(2, 3), bm.LengthPrefixed("B", 3), bm.Delimited(header=3)]


def test_fixed_size_records_follow_each_files_header(tmp_path):
    write(tmp_path / "a.bin", b"HEADabcdef")
    write(tmp_path / "b.bin", b"HEAD")
    write(tmp_path / "c.bin", b"HEADghi")
    source = bm.Records(tmp_path, bm.FixedSize(3, header=4))
    assert records_of(source) == [b"abc", b"def", b"ghi"]
    assert [rows for _, rows in source.files] == [2, 0, 1]


@pytest.mark.parametrize("parser", [None, "u1", [("text", "S1")]])
def test_fixed_size_reads_past_row_two_to_the_32(tmp_path, parser):
    rows = 2**32 + 5
    with open(tmp_path / "sparse.bin", "wb") as out:
        out.seek(rows - 1)
        out.write(b"Z")
    source = bm.Records(tmp_path / "sparse.bin", bm.FixedSize(1), parser)
    assert len(source) == rows
    (column,) = source[[rows - 1]].values()
    assert column.tolist() in ([b"Z"], [90])
    (column,) = next(iter(bm.Loader(source, 8, shuffle=True))).values()
    assert len(column) == 8


@pytest.mark.parametrize("format", ["B", "b", "<H", ">h", "<I", "!I", "=i", "L", "<Q", ">q"])
def test_length_prefixes_are_what_struct_packs(tmp_path, format):
    path = write(tmp_path / "a.bin", b"hd" + prefixed(RECORDS, format))
    assert records_of(bm.Records(path, bm.LengthPrefixed(format, header=2))) == RECORDS


@pytest.mark.parametrize("delimiter", [b"\n", b"\r\n", b"\0", b"aba"])
def test_delimited_agrees_with_split(tmp_path, delimiter):
    rng = np.random.default_rng(0)
    for case in range(50):
        data = bytes(rng.choice(list(b"ab\r\n\0"), rng.integers(0, 40)).tolist())
        expected = data.split(delimiter)
        expected = expected if expected[-1] else expected[:-1]
        path = write(tmp_path / f"{case}.txt", data)
        assert records_of(bm.Records(path, bm.Delimited(delimiter))) == expected


def test_text_files_of_a_folder_are_data_and_each_has_its_header_line(tmp_path):
    write(tmp_path / "a.txt", b"name\none\ntwo")
    write(tmp_path / "b.json", b"name\nthree\n")
    source = bm.Records(tmp_path, bm.Delimited(header_lines=1))
    assert records_of(source) == [b"one", b"two", b"three"]


def test_framings_do_not_share_a_cached_index(tmp_path):
    path = write(tmp_path / "a.txt", b"ab,cd\n" * 1000)
    for _ in range(2):
        assert bm.Records(path, bm.Delimited())[0]["record"] == b"ab,cd"
        assert bm.Records(path, bm.Delimited(b","))[0]["record"] == b"ab"
        assert bm.Records(path, bm.Delimited(header=1))[0]["record"] == b"b,cd"
        assert len(bm.Records(path, bm.Delimited(header_lines=1))) == 999


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
def test_tfrecord_frames_hold_records_of_any_kind(tmp_path, compression):
    with bm.TFRecordWriter(tmp_path / "a", compression) as writer:
        for number in range(300):
            writer.write_record(struct.pack(">i", -number))
    source = bm.Records(tmp_path / "a", bm.TFRecordFraming(), [("n", ">i4")])
    assert source[[299, 0, 7]]["n"].tolist() == [-299, 0, -7]


@pytest.mark.parametrize("framing", [*FRAMINGS, bm.TFRecordFraming(), pairs])
def test_a_file_of_no_bytes_has_no_rows(tmp_path, framing):
    assert records_of(bm.Records(write(tmp_path / "empty", b""), framing)) == []


@pytest.mark.parametrize(
    ("framing", "expected"),
    list(zip(FRAMINGS, [[b"\1\n", b"\1b"], [b"\n", b"b"], [b"\1", b"\1b"]], strict=True)),
)
def test_sources_pickle(tmp_path, framing, expected):
    source = bm.Records(write(tmp_path / "a", b"HDR\1\n\1b"), framing)
    assert records_of(pickle.loads(pickle.dumps(source))) == expected


@pytest.mark.parametrize(
    ("framing", "data", "kept", "cause"),
    [
        (bm.FixedSize(3), b"abcde", [b"abc"], "record 1 at offset 3: it has only 2 of its 3"),
        (bm.FixedSize(3, 8), b"abc", [], "ends inside its header, at byte 3"),
        (bm.LengthPrefixed("B"), b"\1a\5bc", [b"a"], "record 1 at offset 2: its length of 5 runs"),
        (bm.LengthPrefixed(">H"), b"\0\1a\0", [b"a"], "cut inside the record's length"),
        (bm.LengthPrefixed("b"), b"\1a\xff" + bytes(300), [b"a"], "its length is -1"),
        (bm.LengthPrefixed("<Q"), b"\xff" * 20, [], f"length of {2**64 - 1} runs past the end"),
        (lambda _: ([0, 2], [2, 9]), b"abcd", [b"ab"], "record 1 at offset 2: .* outside the file"),
        (lambda _: ([-1, 0], [1, 1]), b"abcd", [b"a"], "record 0 at offset -1: .* outside"),
        (lambda _: ([2], [-1]), b"abcd", [], "gives it -1 bytes"),
        (lambda _: ([2**63 - 1], [2**63 - 1]), b"abcd", [], "outside the file of 4 bytes"),
    ],
)
def test_a_record_outside_the_file_is_an_error_or_left_out(tmp_path, framing, data, kept, cause):
    path = write(tmp_path / "cut.bin", data)
    with pytest.raises(bm.CorruptDataError, match=f"cut.bin.*{cause}"):
        bm.Records(path, framing)
    with pytest.warns(UserWarning, match=cause):
        source = bm.Records(path, framing, on_error="skip")
    assert records_of(source) == kept
    assert [entry.path for entry in source.skipped] == [str(path)]


@pytest.mark.parametrize("module", [bz2, lzma])
def test_other_compressions_are_refused_and_not_misread(tmp_path, module):
    data = module.compress(b"one\ntwo\n")
    with pytest.raises(bm.UnsupportedError, match="is compressed with .* Decompress it"):
        bm.Records(write(tmp_path / "lines", data), bm.Delimited())
    with pytest.raises(bm.UnsupportedError, match="tokens.gz: it is compressed"):
        bm.Records(write(tmp_path / "tokens.gz", data), bm.FixedSize(1))
    assert len(bm.Records(tmp_path / "lines", bm.FixedSize(1))) == len(data)


def test_a_function_may_give_spans_in_any_order(tmp_path):
    path = write(tmp_path / "a", b"abcdef")
    source = bm.Records(path, lambda _: (np.array([4, 0, 1, 6], ">u2"), [2, 3, 3, 0]))
    assert records_of(source) == [b"ef", b"abc", b"bcd", b""]
    assert len(bm.Records(path, lambda _: ([], []))) == 0
    assert records_of(pickle.loads(pickle.dumps(bm.Records(path, pairs)))) == [b"ab", b"cd", b"ef"]


def test_the_array_of_a_function_is_read_only_and_safe_to_keep(tmp_path):
    kept = []
    path = write(tmp_path / "a", b"ab" * 10_000)
    bm.Records(path, lambda data: kept.append(data[-4:]) or pairs(data)).close()
    gc.collect()
    assert kept[0].tobytes() == b"abab"
    with pytest.raises(ValueError, match="read-only"):
        kept[0][0] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        kept[0].base.flags.writeable = True


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda _: 1 / 0, bm.CorruptDataError, "raised ZeroDivisionError"),
        (lambda _: None, TypeError, r"must return \(offsets, lengths\), not NoneType"),
        (lambda _: ([0, 1], [1]), ValueError, r"shapes \(2,\) and \(1,\)"),
        (lambda _: ([0.5], [1]), TypeError, "as integers, not float64"),
    ],
)
def test_a_faulty_function_is_named_with_its_file(tmp_path, function, error, cause):
    with pytest.raises(error, match=f"a.bin: the framing function .*{cause}"):
        bm.Records(write(tmp_path / "a.bin", b"abcd"), function)


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: bm.FixedSize(0), ValueError, "size must be at least 1"),
        (lambda: bm.FixedSize(2**31), ValueError, "below 2 GiB"),
        (lambda: bm.FixedSize(4, -1), ValueError, "header must be at least 0"),
        (lambda: bm.LengthPrefixed("<f"), ValueError, "one integer"),
        (lambda: bm.LengthPrefixed(4), TypeError, "struct format"),
        (lambda: bm.Delimited("\n"), TypeError, "must be bytes"),
        (lambda: bm.Delimited(b""), ValueError, "empty"),
        (lambda: bm.Records("a", bm.Delimited), TypeError, "framing must be"),
        (lambda: bm.Records("a", bm.Delimited(), "json"), TypeError, "parser must be"),
    ],
)
def test_bad_arguments_are_refused(make, error, cause):
    with pytest.raises(error, match=cause):
        make()
