"""A remote copy gives what the local one gives."""

import pickle
import re
import struct
import subprocess
import sys

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest
import torch

import batchmill as bm
import batchmill.torch
from batchmill.cli.main import main
from support.cached_items import spelled_out
from support.launch import TESTS
from support.numbered import numbers, write_numbered
from support.passes import saved

ROWS = 1500

pytestmark = pytest.mark.filterwarnings("ignore:.*shuffle_window", "ignore:Left out")


def found_by(data):
    return np.arange(0, len(data), 1600), np.full(len(data) // 1600, 1600)


@pytest.fixture(scope="module")
def files(tmp_path_factory, server):
    """Most are over 2 MB, so they have several blocks."""
    folder, ids = tmp_path_factory.mktemp("formats"), np.arange(ROWS)
    x = np.random.default_rng(0).integers(0, 99, (ROWS, 200)).astype(float)
    texts = [f"row {n} " * (n % 40) for n in range(ROWS)]
    for compression in (None, "gzip", "zlib"):
        for shard in range(2):
            write_numbered(folder / f"{compression}-{shard}", 700, shard * 700, compression, 2000)
    (folder / "None-2").touch()
    np.save(folder / "c.npy", x)
    np.save(folder / "f.npy", np.asfortranarray(x))
    np.savez(folder / "a.npz", x=x, id=ids)
    np.savez_compressed(folder / "z.npz", x=x, id=ids)
    torch.save({"x": torch.tensor(x), "id": torch.tensor(ids)}, folder / "a.pt")
    torch.save([{"x": torch.arange(n % 300), "y": n} for n in range(300)], folder / "list.pt")
    torch.save(torch.tensor(x), folder / "old.pt", _use_new_zipfile_serialization=False)
    frame = pd.DataFrame(x[:, :90]).rename(columns=str).assign(id=ids, kind=ids % 3)
    frame.to_hdf(folder / "fixed.h5", key="df")
    frame = frame.assign(kind=frame.kind.astype("category"), text=texts)
    frame.to_hdf(folder / "table.h5", key="df", format="table", complevel=1, complib="blosc")
    for name, options in {"old": {"userblock_size": 512}, "new": {"libver": "latest"}}.items():
        with h5py.File(folder / f"{name}.h5", "w", **options) as file:
            file["plain"] = x
            file.create_dataset("gzip", data=x, chunks=(7, 100), compression="gzip")
            file.create_dataset("tiles", data=x, chunks=(50, 64), maxshape=(None, 200))
            file.create_dataset("zstd", data=ids, chunks=(99,), **hdf5plugin.Zstd())
            file.create_dataset("holes", (ROWS, 3), "i4", chunks=(9, 3), fillvalue=7)[40:90] = 1
            file["text"] = texts
            lists = file.create_dataset("lists", (ROWS,), h5py.vlen_dtype("i8"))
            lists[:] = [np.arange(n % 70) for n in range(ROWS)]
    with h5py.File(folder / "slow.h5", "w") as file:
        file.create_dataset("x", data=ids, chunks=(500,), scaleoffset=0)
        file["y"] = ids
    (folder / "lines").write_text("\n".join(texts))
    prefixed = (struct.pack("<I", len(text)) + text.encode() for text in texts * 12)
    (folder / "prefixed").write_bytes(b"".join(prefixed))
    x.tofile(folder / "rows")
    server.upload(folder, "s3://private/formats")
    return folder


OPENERS = {
    **{
        name: lambda at, name=name, **more: bm.open(f"{at}/{name}", **more)
        for name in [
            "None-*",
            "gzip-{0,1}",
            "zlib-{0..1}",
            "c.npy",
            "f.npy",
            "a.npz",
            "z.npz",
            "a.pt",
            "list.pt",
            "old.pt",
            "fixed.h5",
            "table.h5",
            "old.h5",
            "new.h5",
            "slow.h5",
        ]
    },
    "side by side": lambda at, **more: bm.Arrays(
        {"a": f"{at}/c.npy", "b": np.arange(ROWS)}, **more
    ),
    "lines": lambda at, **more: bm.Records(f"{at}/lines", bm.Delimited(), **more),
    "prefixed": lambda at, **more: bm.Records(f"{at}/prefixed", bm.LengthPrefixed(), **more),
    "rows": lambda at, **more: bm.Records(f"{at}/rows", bm.FixedSize(1600), ("<f8", 200), **more),
    "found": lambda at, **more: bm.Records(f"{at}/rows", found_by, **more),
    "frames": lambda at, **more: bm.Records(f"{at}/gzip-0", bm.TFRecordFraming(), **more),
    "views": lambda at, **more: (
        bm.zip(bm.HDF5(f"{at}/old.h5", ["gzip"], **more), bm.Arrays(f"{at}/c.npy", **more))
        .split([0.9, 0.1])[0]
        .windows(3, 2, pad="edge")
    ),
}


@pytest.fixture(scope="module")
def index(files, tmp_path_factory):
    """Made from the local files."""
    place = tmp_path_factory.mktemp("index")
    known = [str(p) for p in files.iterdir() if p.name not in ("lines", "prefixed", "rows")]
    assert main(["index", *known, "--publish", str(place)]) == 0
    return place


def epochs(data):
    """In order and shuffled, on one of two ranks."""
    options = {"shuffle_window": "1MB", "rank": 1, "world_size": 2}
    return spelled_out([list(bm.Loader(data, 97, shuffle=s, **options)) for s in (False, True)])


@pytest.mark.parametrize("way", ["plain", "cached", "published"])
@pytest.mark.parametrize("name", OPENERS)
def test_every_format_reads_as_its_local_copy(cloud, files, index, tmp_path, name, way):
    more = {"cached": {"disk_cache": bm.DiskCache(tmp_path)}, "published": {"index": index}}
    local = OPENERS[name](files)
    remote = OPENERS[name]("s3://private/formats", **more.get(way, {}))
    assert remote.schema == local.schema
    assert epochs(remote) == epochs(local)
    some = [len(local) - 1, 0, 150, 151, 0]
    assert spelled_out(pickle.loads(pickle.dumps(remote))[some]) == spelled_out(local[some])


def test_pools_read_as_their_local_copies(cloud, files):
    local, remote = (bm.Pools.from_files(f"{at}/*.npz") for at in (files, "s3://private/formats"))
    assert list(remote) == ["s3://private/formats/a.npz", "s3://private/formats/z.npz"]
    assert epochs(bm.Pools(dict(enumerate(remote.values())))) == epochs(
        bm.Pools(dict(enumerate(local.values())))
    )


def test_a_function_that_opens_a_pool_gets_the_storage_options(cloud, files, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    keys = {"key": "made-up-key", "secret": "made-up-secret"}
    pools = bm.Pools.from_files(
        "s3://private/formats/{old,new}.h5", lambda url: bm.HDF5(url, "zstd"), storage_options=keys
    )
    assert [pool[-1]["zstd"] for pool in pools.values()] == [ROWS - 1] * 2


def test_spawned_workers_read_and_keep_the_options(cloud, files, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    keys = {"aws_access_key_id": "made-up-key", "aws_secret_access_key": "made-up-secret"}
    loader = batchmill.torch.Loader(
        bm.open("s3://private/formats/gzip-*", storage_options=keys), 50
    )
    workers = torch.utils.data.DataLoader(
        loader, batch_size=None, num_workers=2, multiprocessing_context="spawn"
    )
    assert numbers(workers) == list(range(1400))


def test_a_state_moves_between_a_local_and_a_remote_copy(cloud, files):
    def loaders(**options):
        places = (files, "s3://private/formats")
        return [bm.Loader(bm.open(f"{at}/None-*"), 50, shuffle=True, **options) for at in places]

    for first, second in (loaders(shuffle_window="1MB"), loaders(shuffle_window="1MB")[::-1]):
        batches = iter(first)
        seen = numbers([next(batches), next(batches)])
        second.load_state_dict(saved(first))
        rest = numbers(second)
        assert rest == numbers(batches)
        assert sorted(seen + rest) == list(range(1400))

    state, (_, other) = saved(loaders(shuffle_window="1MB")[0]), loaders()
    with pytest.raises(ValueError, match="Pass shuffle_window=1048576"):
        other.load_state_dict(state)


@pytest.mark.parametrize("options", [{"shuffle": True}, {"shard": "spans"}])
def test_a_rank_fetches_only_its_share_of_the_selected_columns(cloud, tmp_path, options):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["n"] = np.arange(16_000)
        file["x"] = file["unwanted"] = np.ones((16_000, 256))
    source = bm.HDF5(cloud.upload(tmp_path)).select(["n", "x"])
    rows = []
    for rank in range(4):
        loader = bm.Loader(source, 100, shuffle_window="4MB", rank=rank, world_size=4, **options)
        rows += numbers(loader)
        share = 16_000 * 257 * 8 / 4
        assert share <= loader.stats()["bytes_fetched"] < 1.3 * share
        assert 0 < loader.stats()["requests"] < 30
    assert sorted(rows) == list(range(16_000))


@pytest.mark.parametrize("options", [{}, {"libver": "latest"}])
def test_chunks_are_listed_in_a_few_round_trips(cloud, tmp_path, options):
    with h5py.File(tmp_path / "a.h5", "w", **options) as file:
        values = np.arange(8000)[:, None].repeat(512, 1)
        file.create_dataset("x", data=values, chunks=(1, 512), maxshape=(None, 512))
    url = cloud.upload(tmp_path / "a.h5", "a.h5")
    cloud.link.latency = 0.2
    source = bm.HDF5(url)
    assert cloud.link.rounds() <= 14
    assert cloud.sent() < values.nbytes / 10
    assert source[[7999, 5]]["x"][:, 0].tolist() == [7999, 5]


@pytest.mark.parametrize("options", [{}, {"libver": "latest"}])
def test_many_hdf5_files_open_at_once(cloud, tmp_path, options):
    for shard in range(16):
        with h5py.File(tmp_path / f"{shard}.h5", "w", **options) as file:
            for name in ("a", "group/b", "group/inner/c", "d", "e", "f", "g"):
                file.create_dataset(name, data=np.ones((100, 99)), chunks=(1, 99))
    url = cloud.upload(tmp_path)
    cloud.link.latency = 0.2
    assert len(bm.HDF5(url)) == 1600
    assert cloud.link.rounds() < 20


def test_values_in_other_hdf5_files_are_refused_and_never_mistaken(cloud, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["x"] = [7, 8]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = [1, 2]
        file["linked"] = h5py.ExternalLink("other.h5", "x")
        file["by way of"] = h5py.SoftLink("linked")
        layout = h5py.VirtualLayout((2,), "i8")
        layout[:] = h5py.VirtualSource("other.h5", "x", (2,))
        file.create_virtual_dataset("virtual", layout)
    url = cloud.upload(tmp_path) + "/a.h5"
    assert list(bm.HDF5(url).schema) == ["x"]
    for name in ("linked", "by way of", "virtual"):
        with pytest.raises(bm.UnsupportedError, match="not followed over a network"):
            bm.HDF5(url, [name])


def test_damage_is_found_and_can_be_skipped(cloud, files):
    for name in ("None-0", "old.h5", "a.npz"):
        whole = (files / name).read_bytes()
        urls = [cloud.put("cut", whole[: len(whole) // 2]), cloud.put("whole", whole)]
        with pytest.raises(bm.CorruptDataError, match=urls[0]):
            bm.open(urls)
        assert [entry.path for entry in bm.open(urls, on_error="skip").skipped] == urls[:1]


@pytest.mark.parametrize("name", ["gzip-0", "old.h5", "table.h5", "a.npz"])
def test_the_command_takes_urls(cloud, files, capsys, name):
    for command in ("inspect", "head", "verify"):
        printed = []
        for at in (files, "s3://private/formats"):
            assert main([command, f"{at}/{name}"]) == 0
            printed.append(capsys.readouterr().out.replace(str(at), ""))
        assert printed[0] == printed[1]


@pytest.mark.integration
def test_the_demo_learns_from_a_bucket_on_two_ranks():
    command = [sys.executable, "-m", "examples.bucket", "--rows=20000", "--epochs=3"]
    printed = subprocess.check_output(command, cwd=TESTS.parent, text=True, timeout=300)
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", printed)]
    assert losses[0] > losses[1] > losses[2]
    assert "30,000 rows" in printed
