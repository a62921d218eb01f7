"""As test_fixed_orders.py, for samplers, mixes, carry-over, packs, windows and patches."""

import functools
import zlib

import h5py
import numpy as np
import pytest

import batchmill as bm
from support.sampled import BLOCK_BYTES, numbered, stint

pytestmark = pytest.mark.filterwarnings("ignore:.*(shuffle_window|are repeated)")


def fields(folder):
    with h5py.File(folder / "fields.h5", "w") as file:
        values = np.arange(4000).reshape(200, 20)
        file.create_dataset("x", data=values, chunks=(1, 20), compression=1)
    return bm.HDF5(folder / "fields.h5")


def cases(folder, compressed):
    a, b = numbered(folder, 0, 700, compressed), numbered(folder, 1000, 300, compressed)
    labelled = bm.zip(a, bm.Arrays({"label": np.arange(700) ** 2 // 100_000}))
    lists = bm.Arrays({"x": bm.Ragged(np.arange(3000), np.cumsum(np.arange(500) * 7 % 11))})
    pools = bm.Pools({0: a, 1: b}, schedule="weighted", weights=[2, 1], steps=9, carry_over=True)
    return {
        "weighted": (a, bm.Weighted(np.arange(700) % 9 + np.arange(700) // 650 * 50)),
        "balanced": (labelled, bm.Balanced("label")),
        "per class": (labelled, bm.Balanced("label", 2)),
        "mix": (bm.Mix({0: a, 1: b}, [0.6, 0.4], 650), None),
        "carry over": (pools, None),
        "packs": (lists.pack("x", 8, split=compressed), None),
        "windows": (a.windows({"x": [-1, 2]}, pad="edge"), None),
        "patches": (fields(folder).patches(6, random=compressed), None),
    }


EXPECTED = {
    "weighted": [2794851385, 3048746262],
    "balanced": [517004994, 1005594713],
    "per class": [2012633733, 2012633733],
    "mix": [626167749, 703161859],
    "carry over": [356256439, 831249516],
    "packs": [3075621113, 3451090136],
    "windows": [228299791, 2759175836],
    "patches": [2059726416, 292265542],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_two_epochs_with_a_resume(tmp_path, name):
    found = []
    for compressed in (False, True):
        data, sampler = cases(tmp_path, compressed)[name]
        window = 12 * BLOCK_BYTES if compressed else None
        options = {"sampler": sampler, "shuffle": True, "seed": 5, "shuffle_window": window}
        make = functools.partial(bm.Loader, data, 4, **options)
        first = stint(make, 2, steps=3)
        rest = stint(make, 3, first[1])
        found.append(zlib.crc32(repr([first[0], rest[0], stint(make, 1, rest[1])[0]]).encode()))
    assert found == EXPECTED[name]
