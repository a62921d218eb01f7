"""Boxes out of rows, on a grid and at random."""

import itertools

import h5py
import numpy as np
import pytest

import batchmill as bm
from support.arrays import assert_reads, random_values
from support.fields import random_field, write_any
from support.passes import saved


def box(values, corner, shape):
    return values[tuple(slice(at, at + side) for at, side in zip(corner, shape, strict=True))]


def corners(sizes, shape, stride):
    spans = zip(sizes, shape, stride, strict=False)
    return itertools.product(*(range(0, size - side + 1, step) for size, side, step in spans))


@pytest.mark.parametrize("seed", range(40))
def test_a_grid_of_patches_is_that_of_numpy(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = random_field(rng, rng.integers(2, 5))
    shape = [int(rng.integers(1, side + 1)) for side in values.shape[1:]][: rng.integers(1, 4)]
    stride = rng.integers(1, 5, len(shape)).tolist()
    kind, path = write_any(rng, tmp_path, {"x": values, "y": np.arange(len(values))})
    base, rows = kind(path), np.arange(len(values))
    if seed % 4 == 1:
        base, rows = base.subset(rows[::-2]), rows[::-2]
    elif seed % 4 == 2:
        base, rows = bm.concat([base, base]).select(["x", "y"]), np.tile(rows, 2)
    elif seed % 4 == 3:
        base = base.windows({"x": 0, "y": 0})  # Its rows are read whole.
    places = list(itertools.product(rows, corners(values.shape[1:], shape, stride)))
    expected = {
        "x": np.array([box(values[row], at, shape) for row, at in places], values.dtype),
        "y": np.array([row for row, _ in places]),
        "patch/corner": np.array([at for _, at in places]),
    }
    assert_reads(base.patches(shape, stride, columns="x"), expected)


@pytest.fixture
def scans(tmp_path):
    rng = np.random.default_rng(0)
    volumes = [random_values(rng, "i2", shape) for shape in [(9, 12, 8), (4, 4, 4), (13, 7, 10)]]
    with h5py.File(tmp_path / "scans.h5", "w") as file:
        for n, volume in enumerate(volumes):
            file.create_dataset(f"s{n}/image", data=volume, chunks=(4, 3, 4), compression=1)
            file[f"s{n}/mask"], file[f"s{n}/id"] = volume > 0, n
    return bm.HDF5(tmp_path / "scans.h5", groups="*", axis=None), volumes


def test_random_patches_reach_every_corner_and_masks_stay_on_their_voxels(scans):
    source, volumes = scans
    patches, seen = source.patches((4, 4, 4), random=True), set()
    assert len(patches) == len(source.patches((4, 4, 4))) == 12 + 1 + 6
    loader = bm.Loader(patches, 19, shuffle=True)
    for batch in (batch for _ in range(700) for batch in loader):
        for n, at, image in zip(batch["id"], batch["patch/corner"], batch["image"], strict=True):
            assert np.array_equal(image, box(volumes[n], at, (4, 4, 4)))
            seen.add((n, *at))
        assert np.array_equal(batch["mask"], batch["image"] > 0)
    assert len(seen) == 6 * 9 * 5 + 1 + 10 * 4 * 7


def test_random_patches_do_not_depend_on_threads_and_resume_exactly(scans):
    patches = scans[0].patches((2, 2, 2), random=True)

    def read(loader, count=None):
        return [batch["patch/corner"].tolist() for batch in itertools.islice(loader, count)]

    whole, first, second = (bm.Loader(patches, 8, shuffle=True, num_threads=n) for n in (1, 2, 8))
    begun = read(first, 5)
    second.load_state_dict(saved(first))
    assert begun + read(second) == read(whole)


@pytest.mark.filterwarnings("ignore:Rows are shuffled within windows of only")
def test_a_patch_decodes_only_its_chunks_and_an_epoch_each_about_once(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        volume = np.ones((256, 256, 256), "u1")
        file.create_dataset("x", data=volume, chunks=(16, 16, 16), compression=1)
    volumes = bm.HDF5(tmp_path / "a.h5", axis=None)
    patches = volumes.patches((16, 16, 16), random=True)
    one = bm.Loader(volumes.patches((16, 16, 16), 20).subset([1]), 1)
    assert len(list(one)) == 1 and one.stats()["blocks_decoded"] == 2
    loader = bm.Loader(patches, 8, shuffle=True, shuffle_window="14MB")
    assert sum(len(batch["x"]) for batch in loader) == 4096
    assert loader.stats()["blocks_decoded"] < 1.6 * 4096


def test_a_volume_far_larger_than_any_row_gives_patches(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (4096,) * 3, "u2", chunks=(64,) * 3, fillvalue=3)[-1, -1, -1] = 9
    last = bm.HDF5(tmp_path / "a.h5", axis=None).patches((64, 64, 64))[-1]["x"]
    assert last[-1, -1, -2:].tolist() == [3, 9]


def test_what_gives_no_patch_or_does_not_match_is_named(scans, tmp_path):
    with pytest.raises(bm.SchemaError, match="group 's1'.*pad="):
        scans[0].patches((5, 5, 5))
    padded = bm.Arrays({"x": np.ones((1, 3))}).patches((2,), pad=-1)
    assert padded[:]["x"].tolist() == [[1, 1], [1, -1]]
    with pytest.raises(bm.SchemaError, match=r"'y' has the size \[4, 5\], but 'x' has \[4, 4\]"):
        bm.Arrays({"x": np.zeros((2, 4, 4)), "y": np.zeros((2, 4, 5))}).patches((2, 2))
