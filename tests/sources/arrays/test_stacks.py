"""Stacks and casts of a table's columns, which are made while its rows are gathered."""

import h5py
import numpy as np
import pandas as pd
import pytest

import batchmill as bm

TYPES = ["f8"] * 6 + ["f4"] * 2 + ["i8", "i4", "i4", "u1", "?"]
NAMES = [f"c{i}" for i in range(len(TYPES))]


def make_frame(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            name: rng.standard_normal(rows).astype(dtype)
            if dtype.startswith("f")
            else rng.integers(2 if dtype == "?" else 100, size=rows).astype(dtype)
            for name, dtype in zip(NAMES, TYPES, strict=True)
        }
    )


def write_fixed(frame, path):
    frame.to_hdf(path, key="df")


def write_fixed_with_other_blocks(frame, path):
    frame[NAMES[4:] + NAMES[:4] if len(frame) % 2 else NAMES].to_hdf(path, key="df")


def write_table(frame, path):
    frame.to_hdf(path, key="df", format="table", complib="blosc:lz4", complevel=1)


def write_records(frame, path):
    with open(path, "wb") as file:
        np.save(file, frame.to_records(index=False))


def write_some_big_endian(frame, path):
    order = ">" if len(frame) % 2 else "<"
    with h5py.File(path, "w") as file:
        for name, column in frame.items():
            file[name] = column.to_numpy().astype(column.dtype.newbyteorder(order))


def write_with_unwritten_chunks(frame, path):
    for name in NAMES:
        frame.loc[64:, name] = frame.loc[0, name]
    with h5py.File(path, "w") as file:
        for name, column in frame.items():
            options = {"chunks": (1 + len(frame) // 9,), "fillvalue": column[0]}
            dataset = file.create_dataset(name, column.shape, column.dtype, **options)
            dataset[:64] = column[:64]


WRITERS = [
    write_fixed,
    write_fixed_with_other_blocks,
    write_table,
    write_records,
    write_some_big_endian,
    write_with_unwritten_chunks,
]


def random_selection(rng):
    """Runs of neighbours, and columns in any order with repeats, with any dtype that holds them."""
    columns, dtypes = {}, {}
    for output in "xyz":
        first = rng.integers(len(NAMES))
        chosen = NAMES[first : first + rng.integers(1, 12)]
        if rng.random() < 0.4:
            chosen = rng.choice(NAMES, rng.integers(1, 6)).tolist()
        whole = all(NAMES.index(name) >= TYPES.index("i8") for name in chosen)
        columns[output] = chosen[0] if rng.random() < 0.2 else chosen
        dtypes[output] = rng.choice(["f4", "f8", "f2", *(["i8", "i4", "i2", "?"] if whole else [])])
    return columns, {output: str(dtype) for output, dtype in dtypes.items()}


def expected_of(frame, columns, dtypes):
    def cast(output, name):
        return frame[name].to_numpy().astype(dtypes[output])

    return {
        output: cast(output, chosen)
        if isinstance(chosen, str)
        else np.stack([cast(output, name) for name in chosen], 1)
        for output, chosen in columns.items()
    }


@pytest.mark.parametrize("write", WRITERS)
def test_any_selection_is_what_numpy_makes_of_the_frame(tmp_path, write):
    frames = [make_frame(rows, rows) for rows in (1500, 1, 701)]
    paths = [tmp_path / f"part-{i}" for i in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        write(frame, path)
    whole, rng = pd.concat(frames), np.random.default_rng(0)
    everything, some = np.arange(len(whole)), rng.integers(len(whole), size=1100)
    views = [
        (bm.open(paths), everything),
        (bm.open(paths).subset(some), some),
        (bm.concat([bm.open(path).select(NAMES) for path in paths]), everything),
    ]
    for _ in range(25):
        columns, dtypes = random_selection(rng)
        expected = expected_of(whole, columns, dtypes)
        for source, rows in views:
            for wanted in (slice(None), rng.permutation(len(rows))):
                batch = source.select(columns, dtypes)[wanted]
                for name, values in expected.items():
                    np.testing.assert_array_equal(batch[name], values[rows][wanted], strict=True)


def test_shuffled_rows_of_many_files_each_come_from_their_own(tmp_path):
    rows = np.arange(150 * 20).view([("a", "i8"), ("b", "i8")])
    for i, part in enumerate(np.split(rows, 150)):
        np.save(tmp_path / f"{i:03}.npy", part)
    order = np.random.default_rng(0).permutation(len(rows))
    stacked = bm.Arrays(tmp_path).select({"x": ["a", "b"]}, "f4")[order]["x"]
    assert stacked.tolist() == [[2 * row, 2 * row + 1] for row in order]


def test_a_misfit_beside_a_stack_names_its_row_and_column(tmp_path):
    frame = make_frame(50, 0)
    frame.loc[37, "c8"] = 300
    write_fixed(frame, tmp_path / "a.h5")
    view = bm.PandasHDF(tmp_path / "a.h5").subset(range(30, 50))
    source = view.select({"x": NAMES, "y": ["c9", "c8"]}, {"x": "f4", "y": "u1"})
    with pytest.raises(bm.SchemaError, match='a.h5, row 37: "c8" has the value 300'):
        source[:]


def test_a_stack_is_shuffled_in_the_windows_of_its_columns(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, chunk in {"a": 64, "b": 128}.items():  # Equal sizes, so the first one leads.
            file.create_dataset(name, data=np.arange(16384), chunks=(chunk,), compression="gzip")
    source = bm.HDF5(tmp_path / "a.h5")
    plain, stacked = (
        bm.Loader(selected, 16384, shuffle=True, shuffle_window="100KB")
        for selected in (source.select(["b", "a"]), source.select({"x": ["b", "a"]}, "f8"))
    )
    assert stacked.state_dict() == plain.state_dict()
    assert stacked.batch_at(0)["x"][:, 0].tolist() == plain.batch_at(0)["b"].tolist()


@pytest.mark.parametrize("shuffle", [False, True])
def test_long_rows_of_a_large_batch_arrive_whole(tmp_path, shuffle):
    x = np.random.default_rng(0).integers(256, size=(600, 9001), dtype="u1")
    with bm.TFRecordWriter(tmp_path / "a.tfrecord") as writer:
        writer.write_batch({"x": bm.Bytes(x.reshape(-1), np.arange(601) * 9001)})
    for source in (bm.Arrays({"x": x}), bm.TFRecord(tmp_path / "a.tfrecord")):
        for batch in bm.Loader(source.with_index(), 300, shuffle=shuffle).repeat(3):
            assert list(map(bytes, batch["x"])) == list(map(bytes, x[batch["index"]]))
