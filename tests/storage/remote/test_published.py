import contextlib
import pickle
import random
import shutil
import struct
import warnings
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

import batchmill as bm
from batchmill import _core
from batchmill.cli.main import main
from support.examples import frames, records_in
from support.numbered import numbers, write_numbered

FIXTURE = Path(__file__).parents[2] / "fixtures" / "published-1"


def write_records(folder, compression=None):
    for shard in range(6):
        write_numbered(folder / f"part-{shard}", 300, 300 * shard, compression, filler=5000)


def write_chunks(folder, _=None):
    for shard in range(6):
        with h5py.File(
            folder / f"part-{shard}", "w", libver=["earliest", "latest"][shard % 2]
        ) as file:
            file["n"] = np.arange(300) + 300 * shard
            file.create_dataset("x", data=np.ones((300, 600)), chunks=(1, 600))


def publish(*arguments):
    assert main(["index", *map(str, arguments)]) == 0


def all_rows(source):
    return numbers(bm.Loader(source, 200))


@pytest.mark.parametrize("where", ["bucket", "before upload", "web"])
@pytest.mark.parametrize(
    ("write", "compression"), [(write_records, None), (write_records, "gzip"), (write_chunks, None)]
)
def test_opening_reads_no_file(cloud, tmp_path, monkeypatch, write, compression, where):
    write(tmp_path, compression)
    if where == "bucket":
        publish(url := cloud.upload(tmp_path), "--publish")
    else:
        publish(tmp_path, "--publish")
        url = (
            cloud.on_the_web(tmp_path) + "/part-{0..5}"
            if where == "web"
            else cloud.upload(tmp_path)
        )
    monkeypatch.setenv("BATCHMILL_CACHE", str(tmp_path / "unused"))
    cloud.sent()
    source = bm.open(url + "/part-*" * (where != "web"), on_error="skip")
    assert len(cloud.link.requests) <= (9 if where == "web" else 3)
    assert cloud.sent() < 100_000
    assert source.schema == bm.open(tmp_path / "part-*").schema
    assert all_rows(source) == all_rows(pickle.loads(pickle.dumps(source))) == list(range(1800))


def test_one_index_serves_several_folders_and_grows(cloud, tmp_path):
    for split, first in (("a", 0), ("b", 10), ("c", 20)):
        (tmp_path / split).mkdir()
        write_numbered(tmp_path / split / "part", 10, first)
    url = cloud.upload(tmp_path)
    publish(url + "/{a,b}/part", "--publish", cloud.url("index"))
    publish(url + "/c/part", "--publish", cloud.url("index"))
    cloud.sent()
    source = bm.open(url + "/*/part", index=cloud.url("index"))
    assert not [request for request in cloud.link.requests if request.target.endswith("part")]
    assert all_rows(source) == list(range(30))
    with pytest.raises(FileNotFoundError, match="elsewhere/index"):
        bm.open(url + "/a/part", index=cloud.url("elsewhere"))


@pytest.mark.parametrize("write", [write_records, write_chunks])
def test_a_file_of_another_size_is_scanned(cloud, tmp_path, write):
    write(tmp_path)
    publish(tmp_path, "--publish")
    if write is write_records:
        write_numbered(tmp_path / "part-5", 7, 1500, filler=5000)
    else:
        with h5py.File(tmp_path / "part-5", "w") as file:
            file["n"], file["x"] = np.arange(1500, 1507), np.ones((7, 600))
    for place in (tmp_path, cloud.upload(tmp_path)):
        assert all_rows(bm.open(place)) == list(range(1507))


def test_other_records_of_the_same_size_are_never_misread(cloud, tmp_path):
    def write(*sizes):
        (tmp_path / "a").write_bytes(frames(*map(bytes, sizes)))

    write(10, 20)
    publish(tmp_path, "--publish")
    write(20, 10)
    assert list(map(len, bm.TFRecord(tmp_path, raw=True)[:]["record"])) == [20, 10]
    with pytest.raises(bm.CorruptDataError, match="record 0 of the published index"):
        bm.TFRecord(cloud.upload(tmp_path), raw=True, verify=False)[:]


def test_other_arrays_of_the_same_size_are_never_misread(cloud, tmp_path):
    def write(dtype, label):
        np.save(tmp_path / "a.npy", np.ones(9000, dtype))
        np.save(tmp_path / "b.npy", np.array([label, "text"], object))

    write("i8", "old")
    publish(tmp_path, "--publish")
    write("f8", "new")
    url = cloud.upload(tmp_path)
    source = bm.open(url + "/a.npy")
    for each in (pickle.loads(pickle.dumps(source)), source, source):
        with pytest.raises(bm.CorruptDataError, match="not the file that the published index"):
            each[8999]
    assert bm.open(url + "/b.npy")[:]["data"].decode() == ["new", "text"]


def test_damage_is_published_only_on_request_and_stays_an_error(cloud, tmp_path, capsys):
    data = bytearray(write_numbered(tmp_path / "a", 100).read_bytes())
    data[-6] ^= 1
    url = cloud.put("a", bytes(data))
    assert main(["index", url, "--publish"]) == 1
    assert "record 99" in capsys.readouterr().err
    publish(url, "--skip-damaged", "--publish")
    with pytest.warns(UserWarning, match="record 99"):
        assert all_rows(bm.open(url, on_error="skip")) == list(range(99))
    with pytest.raises(bm.CorruptDataError, match="record 99"):
        all_rows(bm.open(url))


@pytest.mark.parametrize("name", ["a.tfrecord.idx", "a.tfindex"])
def test_an_index_of_dali_or_tfrecord_spares_the_scan(cloud, tmp_path, name):
    data = write_numbered(tmp_path / "a.tfrecord", 3000, filler=8000).read_bytes()
    sizes = [len(record) + 16 for record in records_in(data)]
    lines = [f"{end - size} {size}\n" for end, size in zip(np.cumsum(sizes), sizes, strict=True)]
    for folder, listed in {"right": lines, "stale": lines[:-1]}.items():
        cloud.put(f"{folder}/{name}", "".join(listed).encode())
        source = bm.TFRecord(cloud.put(f"{folder}/a.tfrecord", data), {"n": bm.Fixed("int64")})
        assert (cloud.sent() < len(data) / 50) == (folder == "right")
        assert source[[0, -1]]["n"].tolist() == [0, 2999]


def test_version_1_opens(cloud):
    url = cloud.upload(FIXTURE)
    cloud.sent()
    sources = [bm.open(f"{url}/{name}*") for name in ("plain", "gzip", "arrays")]
    assert not [r for r in cloud.link.requests if r.target.endswith((".tfrecord", ".npz"))]
    assert [all_rows(source) for source in sources] == [list(range(20))] * 3


def sealed(header, unpacked):
    packed = zlib.compress(unpacked)
    return header[:20] + struct.pack("<I", _core.crc32c(packed)) + packed


def test_a_newer_or_damaged_index_is_passed_over_with_a_warning(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "a")
    whole = (manifest := folder / ".batchmill" / "index").read_bytes()
    for cause, data in {
        "version 2": whole[:16] + b"\2" + whole[17:],
        "damaged": whole[:-1],
    }.items():
        manifest.write_bytes(data)
        with pytest.warns(UserWarning, match=f"index is not used: it .* {cause}"):
            assert all_rows(bm.open(folder / "gzip*")) == list(range(20))


def test_a_mutated_index_gives_an_error_or_rows_of_the_files(cloud, tmp_path):
    """The manifest's checksum is put right, so that the mutations reach all that lies behind it."""
    url, draw = cloud.upload(FIXTURE), random.Random(0)
    index = shutil.copytree(FIXTURE / ".batchmill", tmp_path / "index")
    whole, (tables,) = (index / "index").read_bytes(), index.glob("tables-*")
    contents = zlib.decompress(whole[24:]), tables.read_bytes()
    records_at = contents[0].index(b"gzip.tfrecord")
    outcomes = set()
    for _ in range(250):
        manifest, table = map(bytearray, contents)
        data, first = draw.choice(
            [(manifest, 0), (manifest, records_at), (manifest, records_at), (table, 0)]
        )
        for _ in range(draw.choice([1, 1, 4])):
            data[draw.randrange(first, len(data))] = draw.choice(
                [0, 1, 127, 255, draw.randrange(256)]
            )
        (index / "index").write_bytes(sealed(whole, manifest))
        tables.write_bytes(table)
        for paths in (f"{url}/*.tfrecord", f"{url}/*.npz", FIXTURE / "*.tfrecord"):
            rows = None
            with warnings.catch_warnings(action="ignore"), contextlib.suppress(bm.Error):
                rows = bm.open(paths, index=index)[:].get("n")
            outcomes.add(rows is None)
            assert rows is None or np.ravel(getattr(rows, "values", rows)).tolist() in (
                list(range(20)),
                list(range(20)) * 2,
            )
    assert outcomes == {True, False}
