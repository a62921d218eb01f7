import io
import os
import pickle
import zipfile

import ml_dtypes
import numpy as np
import pytest

import batchmill as bm
from batchmill.storage import checksums
from support.arrays import NUMERIC, assert_reads, fields, objects, random_values


def random_array(rng, rows):
    dtype = np.dtype(rng.choice([*NUMERIC, "g", "G"])).newbyteorder(rng.choice(["<", ">"]))
    values = random_values(rng, dtype, (rows, *rng.integers(0, 7, rng.integers(0, 4))))
    return np.asfortranarray(values) if rng.random() < 0.4 else values


@pytest.mark.parametrize("seed", range(30))
def test_npy_reads_as_in_numpy(tmp_path, seed):
    rng = np.random.default_rng(seed)
    np.save(tmp_path / "a.npy", random_array(rng, rng.integers(0, 60)))
    assert_reads(bm.Arrays(tmp_path / "a.npy"), {"data": np.load(tmp_path / "a.npy")})


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("seed", range(10))
def test_npz_reads_as_in_numpy(tmp_path, save, seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 60)
    save(tmp_path / "a.npz", random_array(rng, rows), é=random_array(rng, rows), lr=0.1)
    with np.load(tmp_path / "a.npz") as saved:
        expected = {name: saved[name] for name in ("é", "arr_0")}
    source = bm.Arrays(tmp_path / "a.npz")
    assert_reads(source, expected)
    assert_reads(pickle.loads(pickle.dumps(source)), expected)


@pytest.mark.parametrize(
    "values",
    [
        np.array(["", "a", "é€😀", "a\0b"]),
        np.array([["é", "bc"], ["", "d"]], ">U3"),
        np.array([b"", b"a\0b", b"\xff "]),
        np.array([0, 5, "NaT"], "M8[ms]"),
        np.array([3, 4], ">m8[D]"),
    ],
    ids=lambda values: str(values.dtype),
)
def test_text_and_times(tmp_path, values):
    np.save(tmp_path / "a.npy", values)
    assert_reads(bm.Arrays(tmp_path / "a.npy"), {"data": values})


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_fields_are_columns(tmp_path):
    kind = np.dtype(
        [("能量", ">f4"), ("p", [("x", "i1"), ("y", "f8", (2,))]), ("s", "U2")], align=True
    )
    table = np.array([(1.5, (2, (3, 4)), "a"), (5, (6, (7, 8)), "bc")], kind)
    np.save(tmp_path / "a.npy", table)
    assert_reads(bm.Arrays(tmp_path / "a.npy"), fields("", table))
    np.savez(tmp_path / "a.npz", t=table)
    assert_reads(bm.Arrays(tmp_path / "a.npz"), fields("t", table))


def test_files_of_either_order_read_as_one(tmp_path):
    whole = np.arange(60).reshape(20, 3)
    parts = [whole[:7], whole[:0, 0], np.asfortranarray(whole[7:12]), whole[12:].astype(">i8")]
    for i, part in enumerate(parts):
        np.save(tmp_path / f"{i}.npy", part)
    assert_reads(bm.Arrays(tmp_path), {"data": whole})
    assert_reads(bm.Arrays(iter(sorted(tmp_path.iterdir()))), {"data": whole})


def test_more_files_than_one_task_holds(tmp_path):
    for i in range(1100):
        np.save(tmp_path / f"{i:04}.npy", [str(i)])
    before = len(os.listdir("/dev/fd"))
    source = bm.Arrays(tmp_path)
    assert source[::-1]["data"].decode() == [str(i) for i in reversed(range(1100))]
    assert len(os.listdir("/dev/fd")) <= before


def test_a_mapping_joins_files_and_memory_side_by_side(tmp_path):
    x = np.arange(20).reshape(10, 2)
    np.save(tmp_path / "x-0.npy", x[:3])
    np.save(tmp_path / "x-1.npy", x[3:])
    np.savez(tmp_path / "rest.npz", a=x[:, 0], b=x[:, 1])
    given = {"x": tmp_path / "x-*.npy", "w": -x, "rest": [str(tmp_path / "rest.npz")]}
    assert_reads(bm.Arrays(given), {"x": x, "w": -x, "rest/a": x[:, 0], "rest/b": x[:, 1]})
    with pytest.raises(ValueError, match="'x' has 3, 'w' has 10"):
        bm.Arrays({"x": tmp_path / "x-0.npy", "w": x})


def test_skipping_a_file_of_one_column_skips_the_same_rows_of_the_others(tmp_path):
    for i in range(3):
        np.save(tmp_path / f"x-{i}.npy", [i])
        np.save(tmp_path / f"y-{i}.npy", [-i])
    (tmp_path / "x-0.npy").write_bytes(b"")
    (tmp_path / "y-1.npy").write_bytes(b"")
    with pytest.warns(UserWarning, match="x-0"):
        source = bm.Arrays({"x": tmp_path / "x-*", "y": tmp_path / "y-*"}, on_error="skip")
    assert_reads(source, {"x": np.array([2]), "y": np.array([-2])})
    assert len(source.skipped) == 4
    with pytest.raises(bm.CorruptDataError, match="x-0.*cannot be left out"):
        bm.Arrays({"x": tmp_path / "x-*", "y": np.zeros(2)}, on_error="skip")


def test_a_skipped_file_takes_all_the_trajectories_of_its_partners(tmp_path):
    x = np.arange(24).reshape(3, 2, 4)
    for i in range(3):
        np.save(tmp_path / f"x-{i}.npy", x[i])
        np.save(tmp_path / f"y-{i}.npy", -x[i])
    (tmp_path / "y-1.npy").write_bytes(b"")
    with pytest.warns(UserWarning, match="y-1"):
        given = {"x": tmp_path / "x-*", "y": tmp_path / "y-*"}
        source = bm.Arrays(given, axis=(0, 1), on_error="skip")
    assert_reads(source, {"x": x[::2].ravel(), "y": -x[::2].ravel()})


def test_members_of_other_lengths_can_be_left_out(tmp_path):
    np.savez(tmp_path / "a.npz", train=np.arange(5), test=np.arange(2))
    with pytest.raises(bm.SchemaError, match=r"a\.npz.*'train' has 5, 'test' has 2.*columns="):
        bm.Arrays(tmp_path / "a.npz")
    assert_reads(bm.Arrays(tmp_path / "a.npz", columns=["test"]), {"test": np.arange(2)})


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("longest", [3, 600_000])
def test_object_arrays_beside_others(tmp_path, save, longest):
    ragged = objects([np.arange(longest) % 7, np.array([3])])
    text, dicts = objects(["é", ""]), objects([{"a": row} for row in ragged])
    save(tmp_path / "a.npz", x=ragged, text=text, d=dicts, y=[0, 1])
    source = bm.Arrays(tmp_path / "a.npz")
    assert list(source[:]) == ["x", "text", "d/a", "y"]
    source = pickle.loads(pickle.dumps(source))
    assert_reads(source.select(["x", "text"]), {"x": ragged, "text": text})
    assert_reads(bm.Arrays(tmp_path / "a.npz", columns=["d/a"]), {"d/a": ragged})


@pytest.mark.filterwarnings("ignore:Custom dtypes")
def test_a_saved_dict_pairs_and_text_of_any_width(tmp_path):
    x, path = np.arange(6).reshape(2, 3), tmp_path / "a.npy"
    np.save(path, {"x": x, "y": [1, 2], "lr": 0.1})
    assert_reads(bm.Arrays(path), {"x": x, "y": np.array([1, 2])})
    np.save(path, np.array([[x[0], 1], [x[1], 2]], object))
    assert_reads(bm.Arrays(path), {"0": x, "1": np.array([1, 2])})
    if hasattr(np.dtypes, "StringDType"):
        np.save(path, np.array(["é", "bc"], "T"))
        assert_reads(bm.Arrays(path), {"data": objects(["é", "bc"])})


def test_an_object_array_runs_no_pickle_and_its_cut_is_damage(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = tmp_path / "a.npy"
    np.save(path, objects([MakesFolder()]))
    with pytest.raises(bm.UnsupportedError, match=r"a\.npy.*mkdir"):
        bm.Arrays(path)
    assert not (tmp_path / "ran").exists()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(bm.CorruptDataError, match=r"a\.npy.*cut short"):
        bm.Arrays(path)


def npy_bytes(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


UNKNOWN = {
    "version 4": npy_bytes([1, 2]).replace(b"NUMPY\1", b"NUMPY\4"),
    "<f1": npy_bytes(np.ones(2, ml_dtypes.float8_e5m2)),
    "second array": npy_bytes([1, 2]) * 2,
}


@pytest.mark.parametrize("cause", UNKNOWN)
def test_what_is_unknown_is_not_skipped_as_damage(tmp_path, cause):
    (tmp_path / "a.npy").write_bytes(UNKNOWN[cause])
    with pytest.raises(bm.UnsupportedError, match=cause):
        bm.Arrays(tmp_path, on_error="skip")


def test_an_odd_member_blocks_no_other(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("notes.txt", "hi", zipfile.ZIP_BZIP2)
    with pytest.raises(bm.UnsupportedError, match="neither.*notes.txt"):
        bm.Arrays(tmp_path, on_error="skip")
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        for name, data in {**UNKNOWN, "no .npy": b"text", "y": npy_bytes([4, 5])}.items():
            archive.writestr(f"{name}.npy", data)
        archive.writestr("compressed.npy", npy_bytes([1, 2]), zipfile.ZIP_BZIP2)
    source = bm.Arrays(tmp_path)
    assert_reads(source.select(["y"]), {"y": np.array([4, 5])})
    for name in (*UNKNOWN, "no .npy", "compressed"):
        with pytest.raises(bm.UnsupportedError, match=f"cannot be read.*{name}"):
            source.select([name])


def test_values_that_numpy_saved_as_opaque_are_bytes(tmp_path):
    np.save(tmp_path / "a.npy", values := np.array([1, -2.5], ml_dtypes.bfloat16))
    assert bm.Arrays(tmp_path / "a.npy")[:]["data"].tolist() == [v.tobytes() for v in values]


@pytest.mark.parametrize("beside", [False, True])
def test_a_flipped_bit_in_a_large_member_ends_the_epoch(tmp_path, monkeypatch, beside):
    monkeypatch.setattr(checksums, "_CHECKED_AT_ONCE", 0 if beside else 1 << 30)
    np.savez(path := tmp_path / "a.npz", x=np.zeros((17 << 10, 1024), np.uint8))
    with path.open("r+b") as file:
        file.seek(9 << 20)
        file.write(b"\1")
    with pytest.raises(bm.CorruptDataError, match="a.npz.*CRC-32"):
        list(bm.Loader(bm.Arrays(path), 4096))
    assert bm.Arrays(path, verify=False)[:]["x"].sum() == 1


def test_bfloat16_is_honoured_where_the_file_names_it(tmp_path):
    values = np.array([1, -2.5], ml_dtypes.bfloat16)
    (tmp_path / "0.npy").write_bytes(
        npy_bytes(values).replace(b"<V2", b"bfloat16").replace(b" " * 5, b"", 1)
    )
    np.save(tmp_path / "1.npy", {"data": values})
    assert bm.Arrays(tmp_path).select(["data"], "float32")[:]["data"].tolist() == [1, -2.5] * 2


def test_arrays_saved_one_after_another_are_not_lost_silently(tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        np.save(file, np.arange(3))
        np.save(file, np.arange(3))
    with pytest.raises(bm.UnsupportedError, match="second array"):
        bm.Arrays(tmp_path / "a.npy")


def test_zip64_and_comments(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez(tmp_path / "a.npz", x=np.arange(9), y=np.ones(9))
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.comment = b"note " * 500
    assert b"PK\6\6" in (tmp_path / "a.npz").read_bytes()
    assert_reads(bm.Arrays(tmp_path / "a.npz"), {"x": np.arange(9), "y": np.ones(9)})


def test_a_file_over_4_gib(tmp_path):
    sparse = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (2**32 + 10,))
    sparse[2**32 + 3] = 7
    sparse.flush()
    assert bm.Arrays(tmp_path / "a.npy")[[3, 2**32 + 3]]["data"].tolist() == [0, 7]
