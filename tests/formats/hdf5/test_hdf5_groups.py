"""Groups read like files, with their attributes and scalars."""

import pickle

import h5py
import numpy as np
import pytest
import torch

import batchmill as bm
from batchmill.formats.hdf5 import source as hdf5_source
from support.arrays import assert_reads, objects


@pytest.fixture
def demos(tmp_path):
    with h5py.File(tmp_path / "demos.h5", "w") as file:
        file.attrs["rate"] = 20
        file["mask/train"] = [b"demo_0"]
        for n in range(12):
            demo = file.create_group(f"data/demo_{n}")
            demo.create_dataset("obs/x", data=np.full((n % 5, 2), n, "f4"))
            demo["actions"] = 100 * n + np.arange(n % 5)
            demo["actions"].attrs["limits"] = [-n, n]
            demo["reward"] = n / 2
            demo.attrs["task"] = f"tâche {n}"
    return tmp_path / "demos.h5"


OWNERS = np.repeat(np.arange(12), np.arange(12) % 5)
ACTIONS = np.concatenate([100 * n + np.arange(n % 5) for n in range(12)])


def test_groups_come_in_natural_order_with_attributes_and_scalars_on_each_row(demos):
    names = ["actions", "obs/x", "reward", "@task", "actions@limits", "/@rate"]
    source = bm.HDF5(demos, names, groups="data/demo_*")
    expected = [
        ACTIONS,
        np.stack([OWNERS, OWNERS], 1).astype("f4"),
        OWNERS / 2,
        objects([f"tâche {n}" for n in OWNERS]),
        np.stack([-OWNERS, OWNERS], 1),
        np.full(len(OWNERS), 20),
    ]
    for each in (source, pickle.loads(pickle.dumps(source))):
        assert_reads(each, dict(zip(names, expected, strict=True)))
    assert source.files == [(str(demos), len(OWNERS))]
    assert list(bm.open(demos, groups="**/demo_*").schema) == ["actions", "obs/x"]


def test_each_group_is_one_row_and_ragged_where_its_first_axis_varies(demos):
    source = bm.HDF5(demos, groups="data/*", axis=None)
    for batch in bm.Loader(source.with_index(), 5, shuffle=True):
        rows = batch["index"].tolist()
        assert batch["reward"].tolist() == [n / 2 for n in rows]
        assert batch["obs/x"].tolist() == [[[n, n]] * (n % 5) for n in rows]
        assert batch["actions"].tolist() == [ACTIONS[n == OWNERS].tolist() for n in rows]


@pytest.mark.parametrize("kind", ["h5", "npz", "pt", "safetensors"])
def test_each_file_is_one_row(tmp_path, kind):
    from safetensors.numpy import save_file

    for n in range(4):
        path = tmp_path / f"{n}.{kind}"
        values = {"cell": np.eye(3) * n, "label": np.array(n), "points": np.full((n + 1, 3), n)}
        if kind == "h5":
            with h5py.File(path, "w") as file:
                file.update(values)
        elif kind == "npz":
            np.savez_compressed(path, **values)
        elif kind == "pt":
            torch.save({name: torch.from_numpy(v) for name, v in values.items()}, path)
        else:
            save_file(values, path)
    batch = bm.open(tmp_path, axis=None)[[3, 0]]
    assert batch["label"].tolist() == [3, 0]
    assert np.array_equal(batch["cell"], [np.eye(3) * 3, np.zeros((3, 3))])
    assert batch["points"].tolist() == [[[3, 3, 3]] * 4, [[0, 0, 0]]]


def test_a_name_that_exists_wins_over_an_attribute_or_a_pattern(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["g[1]/recall@10"], file["g1/recall@10"], file["g[1]/recall"] = [1], [2], [3]
        file["g[1]/recall"].attrs["10"] = 4
    assert bm.HDF5(tmp_path / "a.h5", "recall@10", groups="g[1]")[:]["recall@10"].tolist() == [1]


def test_errors_name_the_group_and_the_cure(demos):
    with pytest.raises(bm.SchemaError, match="demos.h5: the columns differ.*groups=.*axis="):
        bm.HDF5(demos)
    with pytest.raises(bm.SchemaError, match="demos.h5: no group matches 'data/dmeo_.'"):
        bm.HDF5(demos, groups="data/dmeo_*")
    with pytest.raises(bm.SchemaError, match="group 'data/demo_0'.*no attribute '@tsk'.*task"):
        bm.HDF5(demos, ["actions", "@tsk"], groups="data/*")
    with h5py.File(demos, "a") as file:
        del file["data/demo_7/obs/x"]
        file["data/demo_7/obs/x"] = np.zeros((2, 3), "f4")
    with pytest.raises(bm.SchemaError, match="demos.h5, group 'data/demo_7': column 'obs/x'"):
        bm.HDF5(demos, groups="data/*")


def test_many_groups_reopen_without_the_library_until_the_file_changes(tmp_path, monkeypatch):
    def write(shift):
        with h5py.File(tmp_path / "many.h5", "w") as file:
            for n in range(300):
                file.create_dataset(f"m{n}/z", data=np.full(1 + n % 4, n + shift), compression=1)
                file[f"m{n}"].attrs["name"] = f"m{n}"

    def read():
        batch = bm.HDF5(tmp_path / "many.h5", ["z", "@name"], groups="*", axis=None)[[299, 2]]
        return batch["z"].tolist(), batch["@name"].tolist()

    write(0)
    first = read()
    with monkeypatch.context() as patch:
        patch.setattr(hdf5_source, "opened", None)
        assert read() == first == ([[299] * 4, [2] * 3], [b"m299", b"m2"])
    write(1)
    assert read()[0] == [[300] * 4, [3] * 3]


@pytest.mark.parametrize("cuts", [[0, 0, 2, 2, 5], [0, 2, 2, 5]])
def test_offsets_or_ends_cut_a_flat_array_even_if_the_first_row_is_empty(tmp_path, cuts):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(
            "values", data=np.arange(10).reshape(5, 2), chunks=(2, 2), compression=1
        )
        file["cuts"], file["y"] = np.array(cuts, "u2"), np.arange(4)
    source = bm.HDF5(tmp_path / "a.h5", {"x": bm.Variable("values", offsets="cuts"), "y": "y"})
    assert source[[3, 0, 1]]["x"].tolist() == [[[4, 5], [6, 7], [8, 9]], [], [[0, 1], [2, 3]]]


@pytest.mark.parametrize(
    ("cuts", "says"), [([0, 3, 2], "fall from 3 to 2"), ([2, 9], "past its 5")]
)
def test_offsets_that_fall_or_overrun_are_damage(tmp_path, cuts, says):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["g/values"], file["g/cuts"] = np.arange(5), cuts
    with pytest.raises(bm.CorruptDataError, match=f"a.h5, group 'g', dataset 'values'.*{says}"):
        bm.HDF5(tmp_path / "a.h5", bm.Variable("values", offsets="cuts"), groups="g")
