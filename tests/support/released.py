"""Loaders whose states and caches the releases stored in tests/fixtures/.

Run as a script under a release, it writes that release's states. The tests build the same loaders
with today's code.
"""

import itertools
import json
import sys
import tarfile
import warnings
import zlib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import torch

import batchmill as bm

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = 3000


def sources(folder):
    """Over files of about 6 MB each, so that a window of 2 MB cuts them."""
    wide, ids = np.zeros((ROWS, 250)), np.arange(ROWS)
    frame = pd.DataFrame(wide).rename(columns=str).assign(id=ids)
    np.save(folder / "a.npy", wide)
    np.savez(folder / "a.npz", x=wide, id=ids)
    torch.save({"x": torch.tensor(wide), "id": torch.tensor(ids)}, folder / "a.pt")
    torch.save([{"x": torch.zeros(900 + n % 200)} for n in range(1500)], folder / "list.pt")
    frame.to_hdf(folder / "fixed.h5", key="df")
    with h5py.File(folder / "a.h5", "w") as file:
        file["plain"] = wide
        file.create_dataset("x", data=wide, chunks=(70, 125), compression="gzip")
        file.create_dataset("id", data=ids, chunks=(400,), compression="gzip")
    frame.to_hdf(folder / "table.h5", key="df", format="table")

    npy, hdf5 = bm.Arrays(folder / "a.npy"), bm.HDF5(folder / "a.h5")
    fixed = bm.PandasHDF(folder / "fixed.h5")
    return {
        "npy": npy,
        "two npy": bm.Arrays([folder / "a.npy"] * 2),
        "npz": bm.Arrays(folder / "a.npz"),
        "pt": bm.Arrays(folder / "a.pt"),
        "pt list": bm.Arrays(folder / "list.pt"),
        "memory": bm.Arrays({"x": wide, "id": ids}),
        "side by side": bm.Arrays({"x": folder / "a.npy", "id": ids}),
        "records": bm.Records(folder / "a.npy", bm.FixedSize(2000, header=128), ("<f8", 250)),
        "contiguous hdf5": hdf5.select(["plain"]),
        "select": hdf5.select({"y": "x", "n": "id"}, dtype="float32"),
        "select the small one": hdf5.select(["id"]),
        "zip": bm.zip(npy, hdf5.select(["id", "x"])),
        "zip of one": bm.zip(npy),
        "zip, then select": bm.zip(npy, hdf5).select(["data"]),
        "concat": bm.concat([npy, npy.subset([]), npy.subset(slice(5, 900))]),
        "split": hdf5.split([0.3, 0.7], seed=4)[1],
        "windows": bm.concat([npy, npy.subset(slice(7, 1007))]).windows(4, 3),
        "pandas fixed": fixed,
        "pandas stack": fixed.select({"x": ["3", "1"], "y": ["id"]}, dtype="float32"),
        "pandas table": bm.PandasHDF(folder / "table.h5"),
    }


def loaders(folder):
    """The data and the options of each. Those after `sources` meet defaults that have changed."""
    found = {name: (source.with_index(), {}) for name, source in sources(folder).items()}
    with h5py.File(folder / "packed.h5", "w") as file:
        x = file.create_dataset("x", (ROWS, 1000), "i2", chunks=(50, 1000), compression=1)
        x[:], x.attrs["scale_factor"] = 1, 0.5
    with h5py.File(folder / "large.h5", "w") as file:
        x = file.create_dataset("x", (3600, 100_000), "u1", chunks=(300, 100_000), compression=1)
        chunk = zlib.compress(bytes(30_000_000), 1)
        for row in range(0, 3600, 300):
            x.id.write_direct_chunk((row, 0), chunk)
    words = pd.DataFrame(np.zeros((ROWS, 250))).rename(columns=str).assign(word=["a", None] * 1500)
    words.to_hdf(folder / "words.h5", key="df", complevel=1)
    words.to_hdf(folder / "word table.h5", key="df", format="table", complevel=1)
    with tarfile.open(folder / "a.tar", "w") as archive:
        for name in (f"{n}.{field}" for n in range(ROWS) for field in ["bin", "txt"][: 1 + n % 2]):
            archive.addfile(tarfile.TarInfo(name))
    hdf5 = bm.HDF5(folder / "a.h5", ["x", "id"])
    lists = bm.Arrays({"t": [[0] * (n * n % 47) for n in range(ROWS)]}).with_index()
    rows = bm.Arrays({"index": np.arange(ROWS)})
    halves = {"a": rows.subset(slice(2000)), "b": rows.subset(slice(2000, None))}
    return found | {
        "windows of chunks": (hdf5.windows(16).with_index(), {}),
        "packed": (bm.HDF5(folder / "packed.h5").with_index(), {}),
        "large chunks": (bm.HDF5(folder / "large.h5").with_index(), {"shuffle_window": None}),
        "text": (bm.PandasHDF(folder / "words.h5").with_index(), {}),
        "text in a table": (bm.PandasHDF(folder / "word table.h5").with_index(), {}),
        "tar": (bm.Tar(folder / "a.tar").with_index(), {}),
        "short last step": (rows.subset(slice(3 * 194 + 1)), {}),
        "buckets": (bm.Pools.by_length(lists, "t", [8, 20]), {}),
        "weighted": (bm.Pools(halves, schedule="weighted", weights=[2, 1], steps=9), {}),
    }


def loader_over(data, **options):
    return bm.Loader(data, **{"batch_size": 97, "shuffle": True, "shuffle_window": "2MB"} | options)


def rows_of(items):
    return [
        n for item in items for n in (item[1] if type(item) is tuple else item)["index"].tolist()
    ]


def checksum(rows):
    return zlib.crc32(repr(rows).encode())


def interrupted(data, options):
    """A state after two steps on two ranks, and the rows that its epoch has left."""
    seen, left = [], []
    for rank in range(2):
        batches = iter(loader := loader_over(data, rank=rank, world_size=2, **options))
        seen += rows_of(itertools.islice(batches, 2))
        state = loader.state_dict()
        left += rows_of(batches)
    return {"state": state, "left": checksum(sorted(set(left) - set(seen)))}


def cached(path, function):
    """A cache behind every view. It is replayed only if its signature has not changed."""
    numbers = bm.Arrays({"a": np.arange(12), "b": np.arange(12) / 2})
    joined = bm.zip(numbers.select({"x": ["a", "b"]}, dtype="float32"), numbers.select(["a"]))
    source = bm.concat([joined.subset(slice(2, 9)), joined]).windows(2).with_index()
    return bm.Loader(source, 5).map(function).take(3).cache(path, key="k")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    scratch, out = map(Path, sys.argv[1:])
    states = {name: interrupted(*case) for name, case in loaders(scratch).items()}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in states.items())
    (out / "states.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    list(cached(out / "loader.cache", dict))
