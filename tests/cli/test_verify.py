import os
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch

import batchmill as bm


def flip(path, *offsets):
    with open(path, "r+b") as file:
        for offset in offsets:
            byte = os.pread(file.fileno(), 1, offset)[0]
            os.pwrite(file.fileno(), bytes([byte ^ 0x55]), offset)


@pytest.fixture
def faults(reported):
    def run(*paths):
        return [
            fault for f in reported("verify", *paths, status=1)["files"] for fault in f["faults"]
        ]

    return run


def write_records(path, compression=None):
    with bm.TFRecordWriter(path, compression) as writer:
        for _ in range(100):
            writer.write_record(bytes(84))


def test_sound_files_of_every_format_pass(printed, clicks):
    write_records("b.gz", "gzip")
    Path("empty.tfrecord").touch()
    np.save("a.npy", np.array(["é", "b"]))
    np.savez_compressed("a.npz", x=np.zeros(3_000_000), y=np.arange(2))
    torch.save({"x": torch.arange(3)}, "a.pt")
    pd.DataFrame({"a": [1, 2]}).to_hdf("frame.h5", key="df", complevel=3, format="table")
    with h5py.File("a.h5", "w") as file:
        file["x"], file["one"], file["text"] = np.arange(3), 1, ["a", "b"]
    assert printed("verify", ".") == "No fault in 8 files.\n"


def test_every_bad_record_of_every_file_is_named(printed, faults):
    write_records("a")
    write_records("b", "gzip")
    flip("a", 350, 702, 9050)
    flip("b", os.path.getsize("b") - 6)  # The stream's own checksum.
    found = faults("a", "missing", "b")
    assert [re.match(r"a: record (\d+) at offset \d+00:", f)[1] for f in found[:3]] == [
        "3",
        "7",
        "90",
    ]
    assert found[3].startswith("b: ") and "missing" in found[4]
    assert printed("verify", "a", "b", status=1).endswith("4 faults in 2 of 2 files.\n")


def test_the_cache_is_not_consulted(printed, faults, monkeypatch):
    write_records("a")
    monkeypatch.delattr("batchmill.storage.index_cache.CacheEntry.load")
    printed("verify", "a")
    flip("a", 5050)
    assert len(faults("a")) == 1
    assert not os.path.exists("cache")


@pytest.mark.parametrize("options", [{"fletcher32": True}, {"compression": "gzip"}])
def test_every_bad_chunk_of_every_dataset_is_named(faults, options):
    with h5py.File("a.h5", "w") as file:
        x = file.create_dataset("x", data=np.eye(40), chunks=(10, 20), **options)
        y = file.create_dataset("g/y", data=np.arange(7), chunks=(2,), **options)
        chunks = [x.id.get_chunk_info(2), x.id.get_chunk_info(3), y.id.get_chunk_info(3)]
    flip("a.h5", *(chunk.byte_offset + chunk.size - 2 for chunk in chunks))
    found = [re.search(r"dataset '(.+)', chunk (\d)", fault).groups() for fault in faults("a.h5")]
    assert found == [("x", "2"), ("x", "3"), ("g/y", "3")]


def test_datasets_that_only_h5py_reads_are_checked_too(faults):
    with h5py.File("a.h5", "w") as file:
        x = file.create_dataset(
            "x", data=range(90), chunks=(10,), scaleoffset=0, compression="gzip"
        )
        chunks = [x.id.get_chunk_info(1), x.id.get_chunk_info(8)]
    flip("a.h5", *(chunk.byte_offset + chunk.size - 2 for chunk in chunks))
    assert [re.search(r"rows (\d+)", fault)[1] for fault in faults("a.h5")] == ["10", "80"]


def test_strings_outside_the_chunks_are_read(faults):
    with h5py.File("a.h5", "w") as file:
        file["text"] = ["a", "b"]
    flip("a.h5", Path("a.h5").read_bytes().index(b"GCOL"))
    assert "a.h5, row 0" in faults("a.h5")[0]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_bad_member_is_named_whatever_its_size(faults, save):
    save("a.npz", big=np.zeros(20 << 20, np.uint8), good=np.arange(9), small=np.arange(500))
    data = Path("a.npz").read_bytes()
    flip("a.npz", data.index(b"good.npy") - 1000, data.index(b"small.npy") + 500)
    assert [re.search(r"member '(.+)'", f)[1] for f in faults("a.npz")] == ["big.npy", "small.npy"]


@pytest.mark.parametrize("keep", [0, 0.5])
def test_cut_files_are_faults(faults, keep):
    np.save("a.npy", np.arange(1000))
    torch.save(torch.arange(1000), "a.pt")
    with h5py.File("a.h5", "w") as file:
        file["x"] = np.arange(1000)
    paths = ["a.npy", "a.pt", "a.h5"]
    for path in paths:
        os.truncate(path, int(keep * os.path.getsize(path)))
    assert [fault.split(":")[0] for fault in faults(*paths)] == paths


def test_what_cannot_be_read_is_listed_as_not_checked(printed):
    with h5py.File("a.h5", "w") as file:
        file["gone"] = h5py.SoftLink("/nowhere")
    assert "not checked: a.h5: the link 'gone'" in printed("verify", "a.h5")


def test_what_a_dataset_lacks_in_other_files_is_a_fault(faults):
    with h5py.File("part.h5", "w") as file:
        file["short"] = np.arange(2)
    Path("raw").write_bytes(bytes(8))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("cut", (3,), "i8", external="raw")
        for name, source in {"gone": "gone.h5", "renamed": "part.h5", "short": "part.h5"}.items():
            layout = h5py.VirtualLayout((3,), "i8")
            layout[:] = h5py.VirtualSource(source, name, (3,))
            file.create_virtual_dataset(name, layout)
    found = [re.search(r"dataset '(\w+)'", fault)[1] for fault in faults("a.h5")]
    assert found == ["cut", "gone", "renamed", "short"]


def test_a_single_value_is_read_too(faults, printed):
    with h5py.File("a.h5", "w") as file:
        file["note"] = "text"
    assert printed("verify", "a.h5") == "No fault in 1 file.\n"
    flip("a.h5", Path("a.h5").read_bytes().index(b"GCOL"))
    assert "dataset 'note'" in faults("a.h5")[0]


def test_files_from_other_writers_have_no_fault(reported, corpus):
    assert reported("verify", str(corpus / "{hdf5,pandas-versions,tfrecord}" / "*"))["ok"]
