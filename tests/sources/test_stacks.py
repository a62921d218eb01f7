"""Random stacks of sources, views, pools, samplers, ranks and resumes, against a NumPy model.

`STACKS=first:last` runs other seeds.
"""

import dataclasses
import itertools
import json
import os

import h5py
import numpy as np
import pytest

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@dataclasses.dataclass
class Model:
    columns: dict
    places: np.ndarray | None  # Neighbours in one file differ by one. None once that is unclear.

    def __len__(self):
        return len(self.columns["n"])

    def take(self, rows):
        return Model({name: column[rows] for name, column in self.columns.items()}, None)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def in_npz(rng, path, columns):
    pick(rng, [np.savez, np.savez_compressed])(f"{path}.npz", **columns)
    return f"{path}.npz"


def in_hdf5(rng, path, columns):
    with h5py.File(path, "w") as file:
        for name, values in columns.items():
            chunks = tuple(int(rng.integers(1, side + 1)) for side in values.shape if side)
            packed = values.size and rng.random() < 0.7
            file.create_dataset(
                name, data=values, **{"chunks": chunks, "compression": 1} if packed else {}
            )
    return path


def in_tfrecord(rng, path, columns):
    with bm.TFRecordWriter(path, compression=pick(rng, [None, "gzip"])) as writer:
        for n, x in zip(columns["n"], columns["x"], strict=True):
            writer.write({"n": n, "x": x.ravel()})
    return path


def as_table(columns):
    pa = pytest.importorskip("pyarrow")
    x = columns["x"]
    inner = pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[2])
    return pa.table({"n": columns["n"], "x": pa.FixedSizeListArray.from_arrays(inner, x.shape[1])})


def in_parquet(rng, path, columns):
    sizes = {"row_group_size": pick(rng, [1, 4, 99]), "data_page_size": 64, "write_batch_size": 2}
    pytest.importorskip("pyarrow.parquet").write_table(as_table(columns), path, **sizes)
    return path


def in_arrow(rng, path, columns):
    table = as_table(columns)
    with pytest.importorskip("pyarrow.ipc").new_file(path, table.schema) as file:
        file.write_table(table, pick(rng, [1, 4, 99]))
    return path


def in_json(rng, path, columns):
    rows = zip(columns["n"].tolist(), columns["x"].tolist(), strict=True)
    with open(path, "w") as file:
        file.writelines(json.dumps({"n": n, "x": x}) + "\n" for n, x in rows)
    return path


def base(rng, folder, shape, first):
    """One to three files. `n` is each row's own number."""
    specs = {"n": bm.Fixed("int64"), "x": bm.Fixed("int64", shape)}
    sizes = rng.choice([0, 1, 2, 7, 23], rng.integers(1, 4))
    kinds = [(in_npz, bm.Arrays), (in_hdf5, bm.HDF5), (None, None)]
    if shape[1]:
        kinds += [(in_parquet, bm.Parquet), (in_arrow, bm.Arrow)]
        kinds += [(in_tfrecord, lambda paths: bm.TFRecord(paths, specs))]
        # Without a line there are no columns.
        kinds += [(in_json, lambda paths: bm.JSONLines(paths, specs))] * int(sizes.any())
    write, read = pick(rng, kinds)
    whole = {"n": first + np.arange(sizes.sum()), "x": rng.integers(99, size=(sizes.sum(), *shape))}
    ends = sizes.cumsum()
    parts = [
        {k: v[end - size : end] for k, v in whole.items()}
        for size, end in zip(sizes, ends, strict=True)
    ]
    if write:
        source = read([write(rng, f"{folder}/{first}-{i}", part) for i, part in enumerate(parts)])
    else:
        source = bm.concat([bm.Arrays(part) for part in parts])
    return source, Model(whole, whole["n"] + np.repeat(np.arange(len(sizes)), sizes))


def subset(rng, source, model):
    rows = rng.integers(len(model), size=rng.integers(2 * len(model))) if len(model) else []
    return source.subset(rows), model.take(np.array(rows, int))


def filtered(rng, source, model):
    every = rng.integers(1, 5)

    def keeps(batch):
        return batch["n"] % every != 0

    kept = keeps(model.columns)
    places = None if model.places is None else model.places[kept]
    return source.filter(keeps, ["n"]), Model(model.take(kept).columns, places)


def windows(rng, source, model):
    if model.places is None:
        return source, model
    length, places = int(rng.integers(1, 4)), model.places
    starts = np.arange(max(0, len(model) - length + 1))
    starts = starts[places[starts + length - 1] - places[starts] == length - 1]
    if len(model) and not len(starts):  # A loader refuses that, with the reason.
        return source, model
    columns = {
        "n": model.columns["n"][starts],
        "x": model.columns["x"][starts[:, None] + np.arange(length)],
    }
    return source.windows({"n": 0, "x": range(length)}), Model(columns, None)


def patches(rng, source, model):
    x = model.columns["x"]
    side = int(rng.integers(1, x.shape[1] + 1))
    count = x.shape[1] // side
    boxes = x[:, : count * side].reshape(len(x) * count, side, *x.shape[2:])
    view = source.patches((side,), columns="x").select(["n", "x"])
    return view, Model({"n": model.columns["n"].repeat(count), "x": boxes}, None)


def doubled(rng, source, model):
    return bm.concat([source, source]), model.take(np.tile(np.arange(len(model)), 2))


def cast(rng, source, model):
    return source.select(["n", "x"], dtype=pick(rng, ["int32", "int64"])), model


def stack(rng, folder, shape, first=0):
    source, model = base(rng, folder, shape, first)
    for _ in range(rng.integers(4)):
        view = pick(rng, [subset, filtered, windows, patches, doubled, cast])
        source, model = view(rng, source, model)
    return source.with_index("row"), model


def assert_rows(batch, model):
    for name, column in model.columns.items():
        np.testing.assert_array_equal(batch[name], column[batch["row"]], strict=False)


def check(seed, folder):
    rng = np.random.default_rng(seed)
    shape = (pick(rng, [1, 3]), pick(rng, [0, 1, 5]))
    stacks = {key: stack(rng, folder, shape, 1000 * key) for key in range(rng.integers(1, 4))}
    for source, model in stacks.values():
        assert len(source) == len(model) and set(source.schema) == {"n", "x", "row"}
        assert_rows(source[:], model)
    expected = [(key, row) for key, (_, model) in stacks.items() for row in range(len(model))]
    options = {"shuffle": rng.random() < 0.7, "shuffle_window": pick(rng, [None, 1, 300, 10**6])}
    data = bm.Pools({key: source for key, (source, _) in stacks.items()})
    if len(stacks) == 1:
        data = stacks[0][0]
        if expected and rng.random() < 0.3:
            chosen = rng.integers(len(expected), size=9).tolist()
            options, expected = {"sampler": chosen}, [(0, row) for row in chosen]

    found, state = [], None
    for steps in [rng.integers(3), None]:
        world, size = int(rng.integers(1, 5)), int(pick(rng, [1, 2, 5, 64]))
        for rank in range(world):
            loader = bm.Loader(data, size, rank=rank, world_size=world, even=False, **options)
            if state:
                loader.load_state_dict(state)
            if rank == 0 and steps is not None:
                lengths = [
                    len(bm.Loader(data, size, rank=r, world_size=world, even=False, **options))
                    for r in range(world)
                ]
                steps = max(0, min(steps, min(lengths) - 1))
            for item in itertools.islice(items := iter(loader), steps):
                key, batch = item if len(stacks) > 1 else (0, item)
                assert_rows(batch, stacks[key][1])
                found += [(key, row) for row in batch["row"].tolist()]
            reached = loader.state_dict()
            del items
        state = reached
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("STACKS", "0:150").split(":"))))
def test_a_random_stack_gives_the_models_rows_once(seed, tmp_path):
    check(seed, tmp_path)


def test_no_trajectories_keep_their_columns(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["u"], file["v"] = np.zeros((0, 3, 2)), np.zeros((0, 3))
    batch = bm.HDF5(tmp_path / "a.h5", axis=(0, 1))[:]
    assert {name: column.shape for name, column in batch.items()} == {"u": (0, 2), "v": (0,)}
