"""An intact file of another format is named, and a damaged TFRecord file is not taken for one."""

import bz2
import gzip
import io
import lzma
import pickle
import struct
import tarfile
import zlib

import h5py
import numpy as np
import pytest
import torch
import zstandard

import batchmill as bm
from batchmill import _core
from batchmill.storage.signatures import refuse_other_format
from support.examples import example, frames, header

SHARD = frames(example(n=[7]))


def written(save):
    out = io.BytesIO()
    save(out)
    return out.getvalue()


def tar_of(out, kind, content=SHARD):
    with tarfile.open(fileobj=out, mode="w", format=kind) as archive:
        member = tarfile.TarInfo("shard")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))


NPY = written(lambda out: np.save(out, np.arange(3)))
TAR = written(lambda out: tar_of(out, tarfile.PAX_FORMAT))
FOREIGN = [
    (b"CDF\x02" + bytes(28), "netCDF-3.*nccopy"),
    (b"MATLAB 5.0 MAT-file, Platform: posix".ljust(124) + b"\0\1IM", "MATLAB 5"),
    (gzip.compress(NPY), r"\.npy file, compressed with gzip.*Decompress"),
    (bz2.compress(NPY), "bzip2"),
    (lzma.compress(NPY), "xz"),
    (lzma.compress(NPY, lzma.FORMAT_ALONE), "lzma"),
    (zstandard.compress(b"a,b\n1,2\n"), "CSV or TSV text, compressed with zstd"),
    *[(pickle.dumps(data, n), "pickle") for n in range(6) for data in [np.arange(3)]],
    *[(pickle.dumps({"x": [1]}, n), "pickle") for n in range(6)],
    (zlib.compress(pickle.dumps([1, 2])), "pickle, compressed with zlib"),
    (b"\x89PNG\r\n\x1a\n" + bytes(20), "PNG"),
    (b"\xff\xd8\xff\xe0\0\x10JFIF\0", "JPEG"),
    (gzip.compress(b"a,b\n1,2\n"), "CSV or TSV text, compressed with gzip"),
    (b"a;b\r\n1;2\r\n", "CSV"),
    (b"<!DOCTYPE html><p>Not found", "HTML"),
    (b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f" + bytes(56), "Riegeli"),
    (bytes(10) + b"\x08" + bytes(5) + b"\xde\xc0\xef\xbe\x01", "LMDB"),
    (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS.*git lfs pull"),
]


def stored(tmp_path, content, name="data"):
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


def refuse(path, expected):
    refuse_other_format(_core.File(bytes(path)), expected)


@pytest.mark.parametrize(("content", "says"), FOREIGN, ids=[says for _, says in FOREIGN])
def test_another_format_is_named_by_every_way_in(tmp_path, content, says):
    path = stored(tmp_path, content)
    for attempt in (
        lambda: bm.open(path),
        lambda: bm.open(path, datasets=["x"]),
        lambda: bm.TFRecord(path, on_error="skip"),
        lambda: bm.Records(path, bm.TFRecordFraming()),
        lambda: refuse(path, "HDF5"),
        lambda: refuse(path, "Arrays"),
    ):
        with pytest.raises(bm.UnsupportedError, match=f"data: it is .*{says}"):
            attempt()


def test_skipping_lists_a_stray_file_among_shards_by_its_format(tmp_path):
    stored(tmp_path, TAR, "a")
    stored(tmp_path, SHARD, "b")
    with pytest.raises(bm.UnsupportedError, match="b: it is a TFRecord"):
        bm.open(tmp_path)
    with pytest.warns(UserWarning, match="Left out .*a: it is a tar archive"):
        source = bm.open(tmp_path, on_error="skip")
    assert source[:]["n"].tolist() == [7]
    assert [entry.path for entry in source.skipped] == [str(tmp_path / "a")]


def test_each_source_passes_its_own_files_and_is_named_to_the_others(tmp_path):
    with h5py.File(tmp_path / "blocked", "w", userblock_size=512) as file:
        file["x"] = [1]
    legacy = written(lambda out: torch.save([1], out, _use_new_zipfile_serialization=False))
    tensors = struct.pack("<Q", 16) + b'{"x":{}}'.ljust(16)
    gnu = written(lambda out: tar_of(out, tarfile.GNU_FORMAT, b"\x89HDF\r\n\x1a\n"))
    own = {
        "TFRecord": [SHARD, gzip.compress(SHARD), zlib.compress(SHARD)],
        "HDF5": [b"a,b\n1,2\n".ljust(512) + (tmp_path / "blocked").read_bytes()[512:]],
        "Arrays": [NPY, written(lambda out: np.savez(out, x=[1])), legacy, tensors],
        "Tar": [TAR, gzip.compress(TAR), gnu],
    }
    for reader, contents in own.items():
        for content in contents:
            path = stored(tmp_path, content)
            refuse(path, reader)
            for other in own.keys() - {reader}:
                with pytest.raises(bm.UnsupportedError, match=rf"bm\.{reader}"):
                    refuse(path, other)


def test_a_cut_or_damaged_first_header_is_never_taken_for_another_format(tmp_path):
    for length in (0, 0x5B, 0x7B, 0x7D7B, 0x280, 0x480, 0x4D42, 0x2A4949, 0x43524F, 0xFFD8FF):
        whole = header(length) + example(text=[b"a,b\nc,d\n"])
        for content in [whole[:8] + b"junk" + whole[12:], *(whole[:cut] for cut in range(4, 13))]:
            refuse(stored(tmp_path, content), "TFRecord")
