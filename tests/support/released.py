"""Writes tests/fixtures/release-0.1/. It was run with that release, and is never run again.

The tests build the same loaders with today's code, and must find the same.
"""

import inspect
import json
import pickle
import sys
import warnings
import zlib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import torch

import batchmill as bm
import batchmill.torch

FIXTURES = Path(__file__).parents[1] / "fixtures" / "release-0.1"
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


def loader_over(source, **options):
    options = {"batch_size": 97, "shuffle": True, "shuffle_window": "2MB", **options}
    return bm.Loader(source.with_index(), **options)


def checksum(batches):
    return zlib.crc32(repr([batch["index"].tolist() for batch in batches]).encode())


def order_of(source):
    """An epoch, a state from the middle of it on two ranks, and what each of three ranks gets."""
    first = loader_over(source, rank=1, world_size=2)
    batches = iter(first)
    next(batches), next(batches)
    state = first.state_dict()
    return {"epoch": checksum(loader_over(source)), "state": state, "rest": rest_of(source, state)}


def rest_of(source, state):
    loaders = [loader_over(source, batch_size=50, rank=rank, world_size=3) for rank in range(3)]
    for loader in loaders:
        loader.load_state_dict(state)
    return [checksum(loader) for loader in loaders]


def cached(path, function):
    """A cache behind every view. It is replayed only if its signature has not changed."""
    numbers = bm.Arrays({"a": np.arange(12), "b": np.arange(12) / 2})
    joined = bm.zip(numbers.select({"x": ["a", "b"]}, dtype="float32"), numbers.select(["a"]))
    source = bm.concat([joined.subset(slice(2, 9)), joined]).windows(2).with_index()
    return bm.Loader(source, 5).map(function).take(3).cache(path, key="k")


def pickled():
    text = bm.Bytes(np.frombuffer(b"abc", np.uint8), np.array([0, 1, 3]))
    batch = {"x": np.arange(2), "text": text, "lists": bm.Ragged(text, np.array([0, 2, 2]))}
    specs = [bm.Fixed("int8", (2,), 1), bm.VarLen("int32", 0, 9), bm.Sequence(bm.VarLen("bytes"))]
    framings = [bm.FixedSize(3), bm.LengthPrefixed(">H"), bm.Delimited(b";", header_lines=1)]
    return [batch, specs, framings, bm.SchemaError("why")]


def signatures():
    """The parameters of everything public, each as its name, kind and default."""
    found = {}
    for module in (bm, batchmill.torch):
        for name in module.__all__:
            exported = getattr(module, name)
            members = dir(exported) if isinstance(exported, type) else []
            own = {"": exported} | {f".{m}": getattr(exported, m) for m in members if m[0] != "_"}
            for suffix, member in own.items():
                if not suffix or not hasattr(Exception, suffix[1:]):
                    found[f"{module.__name__}.{name}{suffix}"] = parameters(member)
    return found


def parameters(member):
    if not callable(member) or (isinstance(member, type) and issubclass(member, Exception)):
        return []
    shown = []
    for each in inspect.signature(member).parameters.values():
        default = each.default.__name__ if inspect.isfunction(each.default) else repr(each.default)
        optional = "" if each.default is each.empty else f"={default}"
        shown.append(f"{each.kind.description} {each.name}{optional}")
    return shown


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FIXTURES.mkdir()
    orders = {name: order_of(source) for name, source in sources(Path(sys.argv[1])).items()}
    for name, table in {"orders": orders, "signatures": signatures()}.items():
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())
        (FIXTURES / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    (FIXTURES / "values.pickle").write_bytes(pickle.dumps(pickled()))
    list(cached(FIXTURES / "loader.cache", dict))
