import os
import pickle
import subprocess
import sys

import h5py
import numpy as np
import pytest

import batchmill as bm
from support.arrays import NUMERIC, assert_reads, fields, objects, random_values, slow_paths


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data é [1].h5"


def write(path, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values
    return path


def assert_like_h5py(path, native=True):
    with h5py.File(path) as file:
        expected = {k: v for name in file for k, v in fields(name, file[name][()]).items()}
    source = bm.HDF5(path)
    assert_reads(source, expected)
    assert_reads(pickle.loads(pickle.dumps(source)), expected)
    assert bool(slow_paths(source)) != native


@pytest.mark.parametrize("seed", range(60))
def test_random_layouts_read_as_in_h5py(path, seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(1, 70))
    options = {
        "libver": ["earliest", "latest"][seed % 2],
        "userblock_size": [0, 512, 2048][seed % 3],
    }
    with h5py.File(path, "w", **options) as file:
        for name in "abcd":
            dtype = np.dtype(rng.choice(NUMERIC)).newbyteorder(rng.choice(["<", ">"]))
            shape = (rows, *rng.integers(1, 9, rng.integers(0, 4)).tolist())
            layout = {}
            if rng.random() < 0.8:
                layout = {
                    "chunks": tuple(int(rng.integers(1, size + 1)) for size in shape),
                    "compression": rng.choice([None, "gzip", "lzf"]),
                    "shuffle": rng.random() < 0.5,
                    "fletcher32": rng.random() < 0.3,
                    "maxshape": [None, (None, *shape[1:])][rng.integers(2)],
                }
            fill = random_values(rng, dtype, 1)[0] if rng.random() < 0.5 else None
            dataset = file.create_dataset(name, shape, dtype, fillvalue=fill, **layout)
            box = tuple(slice(*sorted(rng.integers(0, size + 1, 2))) for size in shape)
            written = box if rng.random() < 0.4 else ...
            dataset[written] = random_values(rng, dtype, shape)[written]
    assert_like_h5py(path)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize(
    "maxshape",
    [(None, 6, 2), (4, None, 2), (6, 8, None), (None, None, 2), (8, 10, 4), (None, 9, 5)],
)
def test_every_kind_of_chunk_index_reads_right(path, libver, maxshape):
    values = np.arange(48).reshape(4, 6, 2)
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("x", data=values, chunks=(2, 2, 1), maxshape=maxshape)
    assert_reads(bm.HDF5(path), {"x": values})


def test_chunks_larger_than_the_data_and_shrunk_datasets(path):
    with h5py.File(path, "w") as file:
        values = np.arange(30).reshape(10, 3)
        file.create_dataset("a", data=values, chunks=(64, 8), maxshape=(None, None), compression=1)
        file.create_dataset("b", data=np.arange(400).reshape(40, 10), chunks=(4, 4)).resize((10, 5))
        file.create_dataset("c", (10, 0), "f4")
        file.create_dataset("d", (10,), "i4", chunks=(2,), fillvalue=7, fill_time="never")
    assert_like_h5py(path)


def test_compact_datasets(path):
    plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plist.set_layout(h5py.h5d.COMPACT)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=np.arange(12, dtype=">i4").reshape(4, 3), dcpl=plist)
        file.create_dataset("y", data=np.array([b"a", b"bc", b"", b"def"]), dcpl=plist)
    assert_like_h5py(path)


@pytest.mark.parametrize("layout", [{}, {"chunks": (4,), "compression": "gzip", "shuffle": True}])
def test_enums_long_doubles_times_and_compound_fields(path, layout):
    inner = np.dtype([("u", ">u2"), ("v", "f4", (2, 3))], align=True)
    table = np.zeros(9, [("i", "i1"), ("in", inner), ("s", "S3", (2,)), ("ok", "?"), ("z", "c8")])
    table["i"], table["ok"], table["z"] = range(9), [1, 0, 1] * 3, np.arange(9) * 1j
    table["in"]["u"], table["in"]["v"] = range(300, 309), np.arange(54).reshape(9, 2, 3)
    table["s"] = [[b"abc", b"d"]] * 9
    times = np.arange(9).astype("M8[s]")
    with h5py.File(path, "w") as file:
        colours = h5py.enum_dtype({"red": 0, "blue": 300}, ">i2")
        file.create_dataset("enum", data=[0, 300, 0] * 3, dtype=colours, **layout)
        file.create_dataset("long", data=np.arange(9, dtype=np.longdouble) / 3, **layout)
        file.create_dataset("table", data=table, **layout)
        file.create_dataset("time", data=times.astype(h5py.opaque_dtype(times.dtype)), **layout)
        file.create_dataset("vector", (9,), ("f4", (3,)), **layout)[...] = np.eye(9, 3)
    assert_like_h5py(path)
    assert_reads(
        bm.HDF5(path, {"a": "/table/in", "b": "table/ok"}),
        {"a/u": table["in"]["u"], "a/v": table["in"]["v"], "b": table["ok"]},
    )


@pytest.mark.parametrize("padding", ["NULLTERM", "NULLPAD", "SPACEPAD"])
def test_fixed_strings_end_as_their_type_says(path, padding):
    stored = np.array([b"abcd", b"a\0c", b"ab  ", b" a", b""], "S4")
    string = h5py.h5t.C_S1.copy()
    string.set_size(4)
    string.set_strpad(getattr(h5py.h5t, f"STR_{padding}"))
    with h5py.File(path, "w") as file:
        dataset = h5py.h5d.create(file.id, b"s", string, h5py.h5s.create_simple((5,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, stored, string)
    assert_like_h5py(path)


@pytest.mark.parametrize("layout", [{}, {"chunks": True, "compression": "gzip"}])
@pytest.mark.parametrize("userblock", [0, 512])
def test_variable_length_strings_and_arrays_are_native(path, layout, userblock):
    rng = np.random.default_rng(0)
    words = objects(["é" * size for size in rng.integers(0, 400, 300)])
    with h5py.File(path, "w", userblock_size=userblock) as file:
        file.create_dataset("text", data=words, dtype=h5py.string_dtype(), **layout)
        file["text"][5] = "rewritten"
        file.create_dataset("grid", (300, 2), h5py.string_dtype(), **layout)[:100, 1] = words[:100]
        lists = file.create_dataset("lists", (300,), h5py.vlen_dtype("f4"), **layout)
        for row in rng.permutation(300)[:250]:
            lists[row] = rng.random(rng.integers(0, 9))
    assert_like_h5py(path)
    assert bm.HDF5(path).schema == {
        "grid": bm.Fixed("bytes", (2,)),
        "lists": bm.VarLen("float32"),
        "text": bm.Fixed("bytes"),
    }


def test_variable_length_values_in_nested_types_go_through_h5py(path):
    kind = np.dtype([("name", h5py.string_dtype()), ("n", "i4"), ("xy", [("x", "f4")], (2,))])
    with h5py.File(path, "w") as file:
        file["people"] = np.array([("ada", 1, [(1,), (2,)]), ("", 2, [(3,), (4,)])], kind)
        grid = file.create_dataset("grid", (2, 2), h5py.vlen_dtype("i2"))
        grid[1, 0] = [1, 2, 3]
    assert_like_h5py(path, native=False)


def test_files_may_differ_in_layout_byte_order_and_kind_of_string(tmp_path):
    x = np.arange(120, dtype="f4").reshape(40, 3)
    names = objects([f"n{i * i}" for i in range(40)])
    layouts = [{}, {"chunks": (3, 2)}, {"compression": "lzf"}, {"scaleoffset": 2}]
    for i, layout in enumerate(layouts):
        rows = slice(10 * i, 10 * i + 10)
        with h5py.File(tmp_path / f"{2 * i}.h5", "w") as file:
            file.create_dataset("x", data=x[rows].astype(">f4" if i == 1 else "<f4"), **layout)
            file["name"] = names[rows] if i == 2 else names[rows].astype("S")
    write(tmp_path / "3.h5", x=np.zeros(0), name=np.zeros(0))
    source = bm.HDF5(tmp_path, ["x", "name"])
    assert_reads(source, {"x": x, "name": names})
    assert [rows for _, rows in source.files] == [10, 10, 0, 10, 10]


def test_links_lead_to_the_file_that_holds_the_data(tmp_path):
    write(tmp_path / "far.h5", padding=np.zeros(999), x=np.arange(5))
    with h5py.File(tmp_path / "near.h5", "w") as file:
        file["group/far"] = h5py.ExternalLink("far.h5", "x")
        file["group/loop"] = file["group"]
        file["soft"] = h5py.SoftLink("/group/far")
    source = bm.HDF5(tmp_path / "near.h5")
    assert_reads(source, {"soft": np.arange(5), "group/far": np.arange(5)})


def test_external_storage_and_narrow_integers_go_through_h5py(tmp_path, path):
    narrow = h5py.h5t.STD_I16LE.copy()
    narrow.set_precision(12)
    narrow.set_offset(2)
    with h5py.File(path, "w") as file:
        file.create_dataset("far", data=np.arange(4), external=str(tmp_path / "raw"))
        h5py.h5d.create(file.id, b"narrow", narrow, h5py.h5s.create_simple((4,)))
        file["narrow"][:] = [-5, 0, 7, 2000]
    assert_like_h5py(path, native=False)
    assert len(slow_paths(bm.HDF5(path))) == 2


def test_the_slow_path_refuses_a_replaced_file(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=np.arange(9), scaleoffset=0)
    source = bm.HDF5(path)
    write(path, x=np.arange(9) + 1)
    with pytest.raises(bm.CorruptDataError, match="changed"):
        source[0]


def test_an_unknown_name_lists_the_nearest(path):
    write(path, **{"train/images": np.zeros(2), "t": np.zeros(2, [("energy", "f4")])})
    with pytest.raises(bm.SchemaError, match=r"\[1\]\.h5.*'image'.*there are 'train/images'"):
        bm.HDF5(path, ["image"])
    with pytest.raises(bm.SchemaError, match="there are 't/energy'"):
        bm.HDF5(path, ["t/energi"])
    with pytest.raises(bm.SchemaError, match="is a group.*'train/images'"):
        bm.HDF5(path, ["train"])


def test_datasets_of_different_lengths_are_listed(path):
    write(path, x=np.zeros(5), classes=np.zeros(3))
    with pytest.raises(bm.SchemaError, match=r"\.h5.*'classes' has 3, 'x' has 5.*datasets="):
        bm.HDF5(path)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"x": np.zeros((2, 4))}, r"'x' is .*\(4,\).*a\.h5.*\(3,\)"),
        ({"x": np.zeros((2, 3), "f4")}, "float32.*float64"),
        ({"y": np.zeros((2, 3))}, "lacks 'x' and has 'y'"),
    ],
)
def test_files_that_disagree_are_named_even_when_skipping(tmp_path, second, cause):
    paths = [write(tmp_path / "a.h5", x=np.zeros((2, 3))), write(tmp_path / "b.h5", **second)]
    with pytest.raises(bm.SchemaError, match=rf"b\.h5.*{cause}"):
        bm.HDF5(paths, on_error="skip")[:]


def test_references_are_an_error_only_if_selected(path):
    with h5py.File(path, "w") as file:
        file["x"] = np.arange(2)
        file.create_dataset("refs", data=[file["x"].ref] * 2, dtype=h5py.ref_dtype)
    assert_reads(bm.HDF5(path).select(["x"]), {"x": np.arange(2)})
    with pytest.raises(bm.UnsupportedError, match="'refs'.*references"):
        bm.HDF5(path, ["refs"])


@pytest.mark.parametrize(
    ("datasets", "error"), [([], ValueError), ([1], TypeError), (3, TypeError)]
)
def test_bad_datasets_argument(path, datasets, error):
    with pytest.raises(error):
        bm.HDF5(write(path, x=np.zeros(1)), datasets)


def test_no_descriptor_or_lock_is_held(tmp_path):
    paths = [write(tmp_path / f"{i}.h5", x=[i]) for i in range(30)]
    before = len(os.listdir("/dev/fd"))
    source = bm.HDF5(paths)
    assert source[:]["x"].tolist() == list(range(30))
    assert len(os.listdir("/dev/fd")) <= before
    h5py.File(paths[0], "r+").close()


def test_a_file_that_is_open_for_writing_is_refused(path):
    with h5py.File(path, "w") as file:
        file["x"] = np.arange(3)
        with pytest.raises(bm.UnsupportedError, match="open for writing"):
            bm.HDF5(path)
        script = f"import batchmill as bm; bm.HDF5({str(path)!r}, on_error='skip')"
        child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        assert "A writer has this HDF5 file locked" in child.stderr


def test_an_epoch_decodes_each_chunk_once(path):
    with h5py.File(path, "w") as file:
        values = np.arange(256 * 512).reshape(256, 512)
        file.create_dataset("x", data=values, chunks=(2, 256), compression="gzip")
    loader = bm.Loader(bm.HDF5(path), 16, shuffle=True, shuffle_window=values.nbytes)
    assert sorted(row for batch in loader for row in batch["x"][:, 0]) == values[:, 0].tolist()
    assert loader.stats()["blocks_decoded"] == 256


def test_more_than_two_to_the_31_rows(path):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset(
            "x", (2**33,), "u1", chunks=(2**16,), compression=1, fillvalue=9
        )
        dataset[2**32 + 5] = 1
    assert bm.HDF5(path)[[5, 2**32 + 5, 2**33 - 1]]["x"].tolist() == [9, 1, 9]
