import pickle

import numpy as np
import pytest

import batchmill as bm

PLAIN = ["u1", "<i2", ">u2", ">i4", "<u8", ">f2", "<f4", ">f8", ">c8", "<c16", ">M8[s]"]


def random_dtype(rng, depth=0):
    fields = []
    for number in range(rng.integers(1, 4)):
        nested = depth < 2 and rng.random() < 0.3
        item = random_dtype(rng, depth + 1) if nested else rng.choice(PLAIN)
        fields.append((f"f{number}", item, tuple(rng.integers(1, 4, rng.integers(0, 3)))))
    return np.dtype(fields, align=rng.random() < 0.5)


def columns_of(array, prefix=""):
    if array.dtype.names is None:
        return {prefix[1:] or "data": array}
    inner = (columns_of(array[name], f"{prefix}/{name}") for name in array.dtype.names)
    return {name: column for columns in inner for name, column in columns.items()}


def records(tmp_path, array, dtype=None):
    dtype = array.dtype if dtype is None else np.dtype(dtype)
    (tmp_path / "a.bin").write_bytes(b"HDR" + array.tobytes())
    return bm.Records(tmp_path / "a.bin", bm.FixedSize(dtype.itemsize, header=3), dtype)


@pytest.mark.parametrize("seed", range(40))
def test_any_dtype_reads_as_numpy_reads_it(tmp_path, seed):
    rng = np.random.default_rng(seed)
    dtype = random_dtype(rng)
    array = np.frombuffer(rng.bytes(150 * dtype.itemsize), dtype)
    rows = rng.integers(0, 150, 200)
    batch, expected = records(tmp_path, array)[rows], columns_of(array)
    assert list(batch) == list(expected)
    for name, column in expected.items():
        native = column[rows] if column.dtype.isnative else column[rows].byteswap()
        assert batch[name].dtype == column.dtype.newbyteorder("=")
        assert batch[name].shape == native.shape
        assert batch[name].tobytes() == native.tobytes()


def test_offsets_and_itemsize_pass_over_padding(tmp_path):
    layout = {"names": ["b", "a"], "formats": [">u2", "u1"], "offsets": [3, 1], "itemsize": 6}
    source = records(tmp_path, np.arange(12, dtype="u1"), layout)
    assert {name: c.tolist() for name, c in source[:].items()} == {"b": [772, 2314], "a": [1, 7]}
    assert source.select(["a"])[:]["a"].tolist() == [1, 7]
    assert pickle.loads(pickle.dumps(source))[1] == {"b": 2314, "a": 7}
    assert source.select([])[:] == {}


def test_text_loses_its_padding_and_raw_bytes_keep_it(tmp_path):
    dtype = [("name", "S4"), ("word", ">U3"), ("raw", "V2"), ("tags", "S2", (2,))]
    array = np.array(
        [(b"ab", "é✓", b"\1\0", [b"x", b"yz"]), (b"", "", b"\0\0", [b"", b"q"])], dtype
    )
    batch = records(tmp_path, array)[:]
    assert batch["name"].tolist() == [b"ab", b""]
    assert batch["word"].decode() == ["é✓", ""]
    assert batch["raw"].tolist() == [b"\1\0", b"\0\0"]
    assert batch["tags"].tolist() == [[b"x", b"yz"], [b"", b"q"]]


@pytest.mark.parametrize("dtype", [np.uint16, ">u2"])
def test_windows_of_a_flat_file_stay_inside_it(tmp_path, dtype):
    np.arange(5).astype(dtype).tofile(tmp_path / "a.bin")
    (tmp_path / "b.bin").touch()
    np.arange(10, 14).astype(dtype).tofile(tmp_path / "c.bin")
    windows = bm.Records(tmp_path, bm.FixedSize(2), dtype).windows(3, stride=2)
    assert windows[:]["data"].tolist() == [[0, 1, 2], [2, 3, 4], [10, 11, 12]]


def test_a_dtype_with_a_shape_gives_rows_of_it(tmp_path):
    array = np.arange(24, dtype=">f4").reshape(4, 2, 3)
    assert (
        records(tmp_path, array, (">f4", (2, 3)))[[3, 1]]["data"].tolist() == array[[3, 1]].tolist()
    )


def test_a_record_of_another_size_is_named(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"\2ab" * 100 + b"\3abc")
    source = bm.Records(tmp_path / "a.bin", bm.LengthPrefixed("B"), [("n", "<u2")])
    with pytest.raises(bm.SchemaError, match="a.bin, record 100 at offset 300: .* 3 bytes, .* 2$"):
        source[:]


@pytest.mark.parametrize(
    ("dtype", "error", "cause"),
    [
        ([("a", "u4")], ValueError, "records have 8 bytes, but the dtype has 4"),
        ([("a", "O")], bm.UnsupportedError, "field 'a' holds object"),
        ([("a", [("b", "u4")]), ("a/b", "u4")], ValueError, "two fields"),
        (bytes, ValueError, "has no size"),
    ],
)
def test_a_dtype_that_cannot_be_the_records_is_refused(dtype, error, cause):
    with pytest.raises(error, match=cause):
        bm.Records("a.bin", bm.FixedSize(8), dtype)
