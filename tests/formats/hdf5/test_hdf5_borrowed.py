"""Virtual datasets and external storage: what libhdf5 would fill in is an error."""

import os
import pickle
import resource
import subprocess
import sys

import h5py
import hdf5plugin
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t

import batchmill as bm
from support.arrays import assert_reads

X = np.arange(1, 7)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, values=X, name="x", **options):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_dataset(name, data=values, **options)


def link(path, target):
    with h5py.File(path, "w") as file:
        file["far"] = h5py.ExternalLink(target, "x")
        file["x"] = h5py.SoftLink("/far")


def virtual(path, *sources, rows=6, taken=...):
    layout = h5py.VirtualLayout((rows * len(sources),), "i8")
    for i, source in enumerate(sources):
        layout[i * rows : (i + 1) * rows] = h5py.VirtualSource(source, "x", (rows,))[taken]
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset("x", layout)


def endless(start, stride, block):
    space = h5s.create_simple((0,), (h5s.UNLIMITED,))
    space.select_hyperslab((start,), (h5s.UNLIMITED,), (stride,), (block,))
    return space


def unlimited(path, *mappings):
    plist = h5p.create(h5p.DATASET_CREATE)
    for mapping in mappings:
        plist.set_virtual(*mapping)
    with h5py.File(path, "w") as file:
        space = h5s.create_simple((0,), (h5s.UNLIMITED,))
        h5d.create(file.id, b"x", h5t.NATIVE_INT64, space, plist)


ROUTES = {
    "direct": lambda: virtual("all.h5", "part.h5"),
    "sliced": lambda: virtual("all.h5", "part.h5", taken=slice(0, 6)),
    "moved": lambda: virtual("all.h5", os.path.abspath("old/part.h5")),
    "nested": lambda: (virtual("mid.h5", "part.h5"), virtual("all.h5", "mid.h5")),
    "source-linked": lambda: (link("mid.h5", "part.h5"), virtual("all.h5", "mid.h5")),
    "itself-linked": lambda: (virtual("mid.h5", "part.h5"), link("all.h5", "mid.h5")),
    "symlink": lambda: (virtual("mid.h5", "part.h5"), os.symlink("mid.h5", "all.h5")),
}
FAULTS = {
    "removed": lambda: os.remove("part.h5"),
    "renamed": lambda: write("part.h5", name="other"),
    "short": lambda: write("part.h5", X[:5]),
    "cut": lambda: os.truncate("part.h5", 1000),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("route", ROUTES)
def test_a_source_that_is_not_all_there_is_an_error_at_reading_and_at_opening(route, fault):
    write("part.h5")
    ROUTES[route]()
    source = bm.HDF5("all.h5", ["x"])
    unread = pickle.loads(pickle.dumps(source))
    assert_reads(source, {"x": X})
    FAULTS[fault]()
    for read in (lambda: source[:], lambda: unread[:], lambda: bm.HDF5("all.h5")):
        with pytest.raises((bm.CorruptDataError, FileNotFoundError), match=r"(part|mid)\.h5"):
            read()


def test_a_file_that_only_passes_a_link_on_is_needed_too():
    write("part.h5")
    link("second.h5", "part.h5")
    link("first.h5", "second.h5")
    virtual("all.h5", "first.h5")
    source = bm.HDF5("all.h5")
    os.remove("second.h5")
    with pytest.raises(FileNotFoundError, match=r"second\.h5"):
        source[:]


def test_a_missing_source_leaves_the_other_columns_readable():
    write("all.h5", name="y")
    virtual("all.h5", "part.h5")
    source = bm.HDF5("all.h5")
    with pytest.raises(bm.UnsupportedError, match=r"part\.h5.*lack 'x'"):
        source[:]
    assert list(source.select(["y"])[:]) == ["y"]
    with pytest.raises(FileNotFoundError, match=r"all\.h5.*part\.h5"):
        source.select(["x"])


def test_skipping_leaves_out_a_file_whose_source_is_damaged():
    for name, values in {"a": X, "b": X[:2]}.items():
        write(f"parts/{name}.h5", values)
        write(f"{name}.h5", name="y")
        virtual(f"{name}.h5", f"parts/{name}.h5")
    with pytest.warns(UserWarning, match=r"Left out b\.h5"):
        assert_reads(bm.HDF5("*.h5", on_error="skip"), {"x": X, "y": X})


def test_sources_are_found_beside_a_symlink_or_its_target_and_by_prefix(monkeypatch):
    write("real/part.h5")
    virtual("real/all.h5", "part.h5")
    os.mkdir("links")
    os.symlink("../real/all.h5", "links/all.h5")
    assert_reads(bm.HDF5("links/all.h5"), {"x": X})
    write("links/part.h5", -X)
    both = bm.HDF5(["real/all.h5", "links/all.h5"])
    assert_reads(both, {"x": np.r_[X, -X]})
    write("far/part.h5", 2 * X)
    monkeypatch.setenv("HDF5_VDS_PREFIX", "nowhere:far")
    assert_reads(bm.HDF5("links/all.h5"), {"x": 2 * X})


def test_a_source_in_the_working_folder_is_missed_when_that_changes(monkeypatch):
    write("part.h5")
    os.mkdir("sub")
    virtual("sub/all.h5", "part.h5")
    virtual("beside.h5", "part.h5")
    far, beside = bm.HDF5("sub/all.h5"), bm.HDF5("beside.h5")
    monkeypatch.chdir("sub")
    assert_reads(beside, {"x": X})
    with pytest.raises(FileNotFoundError, match=r"part\.h5"):
        far[:]


@pytest.mark.parametrize("missing", [0, 1])
def test_a_gap_in_numbered_sources_is_an_error(missing):
    for i in range(3):
        write(f"100%-{i}.h5", X[2 * i : 2 * i + 2])
    unlimited("all.h5", (endless(0, 2, 2), b"100%%-%b.h5", b"x", h5s.create_simple((2,))))
    assert_reads(bm.HDF5("all.h5"), {"x": X})
    os.remove(f"100%-{missing}.h5")
    with pytest.raises(FileNotFoundError, match=f"100%-{missing}"):
        bm.HDF5("all.h5")


def test_interleaved_unlimited_sources_must_be_equally_far():
    unlimited("all.h5", *[(endless(i, 2, 1), b"%d.h5" % i, b"x", endless(0, 1, 1)) for i in (0, 1)])
    write("0.h5", X[::2])
    write("1.h5", X[1:4:2])
    assert_reads(bm.HDF5("all.h5"), {"x": X[:5]})
    write("1.h5", X[1:2])
    with pytest.raises(bm.CorruptDataError, match=r"takes more from 'x' in .*1\.h5"):
        bm.HDF5("all.h5")


def test_what_no_source_is_mapped_to_is_the_fill_value():
    layout = h5py.VirtualLayout((3, 8), "i8")
    with h5py.File("all.h5", "w") as file:
        file["own"] = X
        layout[1, 2:] = h5py.VirtualSource(file["own"])
        expected = file.create_virtual_dataset("x", layout, fillvalue=-1)[()]
    assert_reads(bm.HDF5("all.h5", ["x"]), {"x": expected})


def test_sources_in_a_loop_are_refused():
    virtual("a.h5", "b.h5")
    virtual("b.h5", "a.h5")
    with pytest.raises(bm.UnsupportedError, match="loop"):
        bm.HDF5("a.h5")


def test_more_sources_than_descriptors():
    for i in range(150):
        write(f"{i}.h5", [i + 1])
    virtual("all.h5", *(f"{i}.h5" for i in range(150)), rows=1)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 100, limits[1]))
    try:
        assert_reads(bm.HDF5("all.h5"), {"x": np.arange(1, 151)})
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_the_plug_in_that_a_source_needs_is_loaded():
    write("part.h5", np.zeros(600, int) + 7, **hdf5plugin.Zstd())
    virtual("all.h5", "part.h5", rows=600)
    script = "import batchmill as bm; assert bm.HDF5('all.h5')[5] == {'x': 7}"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_source_that_the_program_has_open_is_read():
    write("part.h5")
    virtual("all.h5", "part.h5")
    with h5py.File("part.h5", locking=False):
        assert_reads(bm.HDF5("all.h5"), {"x": X})


@pytest.mark.parametrize("through_virtual", [False, True])
@pytest.mark.parametrize("fault", [os.remove, lambda path: os.truncate(path, 39)])
def test_external_storage_must_be_all_there(through_virtual, fault):
    write("part.h5", external=[("a.raw", 0, 16), ("b.raw", 8, 32), ("unused", 0, 99)])
    virtual("all.h5", "part.h5")
    path = "all.h5" if through_virtual else "part.h5"
    source = bm.HDF5(path)
    assert_reads(source, {"x": X})
    fault("b.raw")
    for read in (lambda: source[:], lambda: bm.HDF5(path)):
        with pytest.raises((bm.CorruptDataError, FileNotFoundError), match=r"b\.raw"):
            read()
