"""Data that lies in files is not copied unawares."""

import pickle
import sys
import tracemalloc

import h5py
import numpy as np
import pytest
import torch

import batchmill as bm
from support.arrays import assert_reads

VALUES = np.arange(1 << 17, dtype=">i4").reshape(-1, 16)
LARGE = np.arange(1 << 21, dtype="i4").reshape(-1, 256)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells what is mapped")


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    return tmp_path / "a.npy"


def sent(source):
    """The source after two trips through pickle, and whether its data stayed behind."""
    data = pickle.dumps(pickle.loads(pickle.dumps(source)))
    return pickle.loads(data), len(data) < 4096


@on_linux
@pytest.mark.parametrize("mode", ["r", "r+", "c"])
@pytest.mark.parametrize(
    "view", [lambda a: a, np.asarray, lambda a: a[700:], lambda a: a[::-2, ::-1].T], ids=range(4)
)
def test_a_mapped_array_pickles_as_its_place(path, mode, view):
    source = bm.Arrays(view(np.load(path, mmap_mode=mode)))
    copy, stayed = sent(source)
    assert stayed and copy._identity() == source._identity()
    assert_reads(copy, {"data": view(VALUES)})


@on_linux
def test_offsets_ragged_values_and_mapped_tensors_pickle_as_their_place(path, tmp_path):
    tail = np.memmap(path, "u1", "r", offset=9001)
    copy, stayed = sent(bm.Arrays(bm.Ragged(tail, np.array([0, 3, 5]))))
    assert stayed and copy[:]["data"].tolist() == [tail[:3].tolist(), tail[3:5].tolist()]
    torch.save({"a": torch.ones(9), "b": torch.arange(50_000)}, tmp_path / "a.pt")
    copy, stayed = sent(bm.Arrays(torch.load(tmp_path / "a.pt", mmap=True)["b"]))
    assert stayed
    assert_reads(copy, {"data": np.arange(50_000)})


@pytest.mark.parametrize("change", ["c", "r+", "deleted", "replaced", "renamed"])
def test_a_pickle_holds_what_the_mapping_holds(path, change):
    mapped = np.load(path, mmap_mode="c" if change == "c" else "r+")
    source = bm.Arrays(mapped)
    mapped[5] = -1
    if change == "renamed":
        path.rename(path.with_name("b.npy"))
    elif change in ("deleted", "replaced"):
        path.unlink()
    if change in ("replaced", "renamed"):
        np.save(path, -VALUES)
    assert_reads(sent(source)[0], {"data": np.array(mapped)})


@on_linux
def test_a_file_rewritten_after_pickling_is_an_error(path):
    data = pickle.dumps(bm.Arrays(np.load(path, mmap_mode="r")))
    np.save(path, VALUES[1:])
    with pytest.raises(bm.CorruptDataError, match=r"a\.npy.*changed"):
        pickle.loads(data)


@pytest.mark.parametrize("options", [{}, {"chunks": (1024, 256), "compression": "lzf"}])
def test_an_h5py_dataset_is_read_in_place(tmp_path, options):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("g/x", data=LARGE, **options)
        file["g/y"] = LARGE[:, 0]
    with h5py.File(tmp_path / "a.h5") as file:
        tracemalloc.start()
        source, lone = bm.Arrays(file), bm.Arrays(file["g/x"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert np.array_equal(lone[5]["data"], LARGE[5])
    assert peak < LARGE.nbytes / 2
    assert_reads(pickle.loads(pickle.dumps(source)), {"g/x": LARGE, "g/y": LARGE[:, 0]})


def test_an_h5py_dataset_outlives_its_file(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = LARGE
    with h5py.File(tmp_path / "a.h5") as file:
        source = bm.Arrays(file["x"])
    (tmp_path / "a.h5").unlink()
    assert np.array_equal(source[:]["data"], LARGE)


@pytest.mark.parametrize("options", [{}, {"driver": "core", "backing_store": False}])
def test_an_h5py_dataset_that_may_change_is_loaded_with_a_warning_if_large(tmp_path, options):
    with h5py.File(tmp_path / "a.h5", "w", **options) as file:
        file["x"], file["y"] = LARGE, LARGE[:, 0]
        with pytest.warns(UserWarning, match="loads all 8,388,608 bytes.*'/x'.*bm.HDF5") as warned:
            source = bm.Arrays({"x": file["x"], "y": file["y"]})
    assert len(warned) == 1
    assert np.array_equal(source[:]["x"], LARGE)


def test_a_virtual_dataset_without_its_source_is_not_loaded_as_zeros(tmp_path):
    layout = h5py.VirtualLayout((3,), "i8")
    layout[:] = h5py.VirtualSource("gone.h5", "x", (3,))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("v", layout)
    with h5py.File(tmp_path / "a.h5") as file, pytest.raises(FileNotFoundError, match="gone"):
        bm.Arrays(file["v"])


def test_borrowed_data_in_a_file_that_is_still_being_written(tmp_path):
    layout = h5py.VirtualLayout((3,), "i8")
    layout[:] = h5py.VirtualSource(".", "x", (3,))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = [1, 2, 3]
        file.create_virtual_dataset("v", layout)
        (tmp_path / "raw").touch()
        file.create_dataset("e", data=[1, 2, 3], external=[(tmp_path / "raw", 0, 24)])
        assert_reads(bm.Arrays(file), dict.fromkeys("evx", np.array([1, 2, 3])))


def test_loading_a_lazy_array_warns():
    class Lazy:
        shape, dtype = LARGE.shape, LARGE.dtype

        def __array__(self, dtype=None, copy=None):
            return LARGE.copy()

    with pytest.warns(UserWarning, match="loads all .* of a Lazy"):
        assert len(bm.Arrays({"x": Lazy()})) == len(LARGE)
    assert len(bm.Arrays(LARGE.view(np.recarray))) == len(LARGE)
