import warnings
import zlib

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest
import torch

import batchmill as bm
from support.arrays import assert_reads, plain

X = np.arange(24, dtype="i2").reshape(8, 3)


def write_hdf5(path):
    """The newer format has checksums over its metadata, and Fletcher-32 covers the rest."""
    with h5py.File(path, "w", libver="latest") as file:
        file.create_dataset("x", data=X, chunks=(3, 2), compression="gzip", fletcher32=True)


def write_old_hdf5(path):
    with h5py.File(path, "w") as file:
        file["x"] = X


def through(save):
    def write(path):
        with open(path, "wb") as file:
            save(file)

    return write


# How to write it, how to open it, and whether checksums cover it.
FORMATS = {
    "npy": (through(lambda file: np.save(file, X)), bm.Arrays, False),
    "npz": (through(lambda file: np.savez(file, x=X, y=-X)), bm.Arrays, True),
    "npz-deflated": (through(lambda file: np.savez_compressed(file, x=X, y=-X)), bm.Arrays, True),
    "pt": (lambda path: torch.save({"x": torch.tensor(X), "n": [1] * 8}, path), bm.Arrays, True),
    "pt-list": (lambda path: torch.save(list(torch.tensor(X))[:2], path), bm.Arrays, True),
    "pt-legacy": (
        lambda path: torch.save(
            {"x": torch.tensor(X), "a": X, "l": [(torch.ones(1), "a", [1.5])] * 8},
            path,
            _use_new_zipfile_serialization=False,
        ),
        bm.Arrays,
        False,
    ),
    "hdf5": (write_hdf5, bm.HDF5, True),
    "hdf5-old": (write_old_hdf5, bm.HDF5, False),
    "pandas": (lambda path: pd.DataFrame(X).to_hdf(path, key="df"), bm.PandasHDF, False),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "damaged"


def outcome(open_source, path, data):
    """The first rows, or None for an error that names the file."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Batches leave out")
            source = open_source(path)
            small = all(np.prod(getattr(spec, "shape", 1)) < 1e6 for spec in source.schema.values())
            return {name: plain(column) for name, column in source[: 20 * small].items()}
    except bm.Error as error:
        assert "damaged" in str(error).partition(":")[0]
        return None


def flips(data, places, mask=0xFF):
    return (data[:at] + bytes([data[at] ^ mask]) + data[at + 1 :] for at in places)


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_cut_at_any_offset_is_an_error(path, name):
    write, open_source, _ = FORMATS[name]
    write(path)
    data = path.read_bytes()
    right = outcome(open_source, path, data)
    assert right
    for size in range(len(data)):
        assert outcome(open_source, path, data[:size]) in (None, right)
    assert outcome(open_source, path, data[: len(data) // 2]) is None


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "pandas"])
@pytest.mark.parametrize("mask", [0x01, 0xFF])
def test_a_flipped_byte_gives_an_error_or_with_checksums_the_right_data(path, name, mask):
    write, open_source, has_checksums = FORMATS[name]
    write(path)
    data = path.read_bytes()
    right = outcome(open_source, path, data)
    outcomes = [outcome(open_source, path, bad) for bad in flips(data, range(len(data)), mask)]
    assert outcomes[0] is None
    if has_checksums:
        assert [at for at, found in enumerate(outcomes) if found not in (None, right)] == []
        return
    start = data.rindex(X[:2].tobytes())
    for at, found in enumerate(outcomes[start : start + X[:2].nbytes]):
        (changed,) = flips(X[:2].tobytes(), [at], mask)
        assert np.frombuffer(changed, X.dtype).reshape(2, 3).tolist() in [
            column[:2] for column in found.values()
        ]


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "gzip"},
        {"compression": "lzf"},
        {"fletcher32": True},
        hdf5plugin.Zstd(),
        hdf5plugin.LZ4(),
        hdf5plugin.Bitshuffle(),
        hdf5plugin.Blosc(),
        hdf5plugin.Blosc2(),
    ],
    ids=lambda options: str(options.get("compression")),
)
def test_a_damaged_chunk_is_named_and_the_others_still_read(path, options):
    values = np.arange(1200, dtype="i4").reshape(30, 40) % 3
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", data=values, chunks=(10, 40), **options)
        chunk = dataset.id.get_chunk_info(1)
    data, errors = path.read_bytes(), 0
    for bad in flips(data, range(chunk.byte_offset, chunk.byte_offset + min(chunk.size, 400))):
        path.unlink()
        path.write_bytes(bad)
        source = bm.HDF5(path)
        assert np.array_equal(source[20:]["x"], values[20:])
        try:
            found = source[:]["x"]
        except bm.Error as error:
            place = f"dataset 'x', chunk 1 (rows 10 to 19) at byte offset {chunk.byte_offset}"
            assert str(error).startswith(f"{path}, {place}")
            errors += 1
        else:
            is_checked = options.get("compression") in ("gzip", None)
            assert not is_checked or np.array_equal(found, values)
    assert errors > 0


def test_a_damaged_heap_gives_an_error_or_the_stored_text(path):
    with h5py.File(path, "w") as file:
        file["text"] = ["one", "two", "three"]
        references = file["text"].id.get_offset()
    data = path.read_bytes()
    heap = data.index(b"GCOL")
    for bad in flips(data, range(references, references + 48)):
        assert outcome(bm.HDF5, path, bad) is None
    spans = [(data.index(word, heap), len(word)) for word in (b"one", b"two", b"three")]
    for bad in flips(data, range(heap, heap + 100)):
        stored = [bad[at : at + size] for at, size in spans]
        allowed = [{"text": stored}] + [None] * (stored == [b"one", b"two", b"three"])
        assert outcome(bm.HDF5, path, bad) in allowed


@pytest.mark.parametrize("name", FORMATS)
def test_skipping_leaves_out_cut_empty_and_foreign_files(tmp_path, name):
    write, open_source, _ = FORMATS[name]
    write(tmp_path / "good")
    data = (tmp_path / "good").read_bytes()
    for bad, content in {"cut": data[: len(data) // 2], "empty": b"", "html": b"<html>"}.items():
        (tmp_path / bad).write_bytes(content)
        with pytest.raises(
            bm.UnsupportedError if bad == "html" else bm.CorruptDataError, match=bad
        ):
            open_source(tmp_path / bad)
    with pytest.warns(UserWarning, match="cut") as warned:
        source = open_source(tmp_path, on_error="skip")
    assert len(warned) == 1
    assert [entry.path for entry in source.skipped] == [
        str(tmp_path / n) for n in ("cut", "empty", "html")
    ]
    assert plain(list(source[:].values())) == plain(
        list(open_source(tmp_path / "good")[:].values())
    )


@pytest.mark.parametrize(
    ("shape", "chunks", "cause"),
    [
        ((1, 2**33), None, "bytes in a row"),
        ((2**45,), None, "bytes, and the limit"),
        ((2, 2**21), (1, 1), "chunks across a row"),
        ((2**30,), (1,), "never written"),
    ],
)
def test_shapes_past_the_limits_are_refused(path, shape, chunks, cause):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", shape, "u1", chunks=chunks)
    with pytest.raises(bm.UnsupportedError, match=cause):
        bm.HDF5(path)


def test_a_chunk_too_small_for_its_shape_is_refused_at_opening(path):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", (2**31,), "u1", chunks=(2**31,), compression="gzip")
        dataset.id.write_direct_chunk((0,), zlib.compress(b"tiny"))
    with pytest.raises(bm.CorruptDataError, match="cannot hold"):
        bm.HDF5(path)


def test_a_chunk_that_inflates_past_its_shape_is_an_error(path):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", (10,), "u1", compression="gzip")
        dataset.id.write_direct_chunk((0,), zlib.compress(bytes(10**7)))
    with pytest.raises(bm.CorruptDataError, match="gzip"):
        bm.HDF5(path)[0]


def test_a_file_that_shrinks_or_goes_after_opening(tmp_path):
    values = np.arange(100_000)
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", values)
    cut, deleted = bm.Arrays(tmp_path / "a.npy"), bm.Arrays(tmp_path / "b.npy")
    assert cut[0] == deleted[0] == {"data": 0}
    (tmp_path / "a.npy").write_bytes(b"")
    (tmp_path / "b.npy").unlink()
    with pytest.raises(bm.CorruptDataError, match=r"a\.npy"):
        cut[-1]
    assert_reads(deleted, {"data": values})
