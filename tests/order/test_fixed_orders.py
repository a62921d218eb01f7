"""What a saved state means. If one of these fails, old checkpoints would resume at other rows."""

import gzip
import zlib

import h5py
import numpy as np
import pytest

import batchmill as bm
from support.examples import frames
from support.orders import epoch_of, order_of, steps_of

BLOCKS = {"shuffle": True, "window_bytes": 300}
POOLS = [9, 4, 0, 14]


def checksum(value):
    return zlib.crc32(repr(value).encode())


def test_rows_of_small_and_huge_shuffles():
    assert steps_of(order_of([10], shuffle=True, seed=7), 10, epoch=2) == [
        (0, [1, 6, 4, 9, 2, 3, 5, 7, 8, 0])
    ]
    huge = epoch_of(order_of([10**10], shuffle=True), 3, 1024, 5)
    assert huge.at(10**6)[1].tolist() == [2552240580, 1615369531, 6373145427]


def test_rows_of_windows_on_a_rank_and_after_a_resume():
    order = order_of([(29, 3, 100)], **BLOCKS)
    assert steps_of(order, 5, 2, 1) == [
        (0, [8, 7, 15, 17, 16]),
        (0, [24, 26, 25, 4, 12]),
        (0, [5, 14, 13, 3]),
    ]
    assert steps_of(order, 4, 3, 0, history=[(2, 5, 1)]) == [(0, [22, 28, 11, 1]), (0, [2, 6, 19])]


@pytest.mark.parametrize(
    ("layouts", "options", "expected"),
    [
        ([5000], {"shuffle": True}, 3781888911),
        ([5000], {"shuffle": True, "even": False, "drop_last": True}, 3083487601),
        ([(5001, 7, 100)], BLOCKS | {"window_bytes": 4000}, 1416079998),
        ([(size * 9, 2, 100) for size in POOLS], BLOCKS, 943864247),
        (POOLS, {"shuffle": True, "max_active": 2}, 3768458953),
        (POOLS, {"shuffle": True, "rule": "proportional", "even": False}, 1426806151),
        (POOLS, {"shuffle": True, "rule": "longest"}, 2253112232),
        (POOLS, {"shuffle": True, "rule": "weighted", "weights": [0.1, 0.7, 0.5, 0.3]}, 146389588),
    ],
)
def test_whole_epochs_on_every_rank(layouts, options, expected):
    order = order_of(layouts, seed=11, **options)
    fresh = [steps_of(order, 1, 2, rank, epoch=1) for rank in range(2)]
    resumed = [steps_of(order, 2, 3, rank, epoch=1, history=[(2, 1, 3)]) for rank in range(3)]
    assert checksum([fresh, resumed]) == expected


@pytest.mark.filterwarnings("ignore:.*shuffle_window")
def test_blocks_and_fingerprints_of_real_files(tmp_path):
    # Stored, so that the deflate blocks are those of the format and not of a compressor's version.
    data = frames(bytes(1000)) * 5000
    pieces = [data[at : at + 50_000] for at in range(0, len(data), 50_000)]
    (tmp_path / "records.gz").write_bytes(b"".join(gzip.compress(piece, 0) for piece in pieces))
    (tmp_path / "records").write_bytes(data)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=np.ones((900, 2000)), chunks=(7, 500), compression="gzip")
        file.create_dataset("y", data=np.ones(900), chunks=(100,), compression="gzip")
    arrays = bm.HDF5(tmp_path / "a.h5")
    sources = [
        bm.TFRecord(tmp_path / "records.gz", raw=True),
        bm.TFRecord(tmp_path / "records", raw=True),
        arrays,
        bm.concat([arrays.split([0.5, 0.5])[0].windows(3), arrays.windows(3, 2)]),
    ]
    found = []
    for source in sources:
        loader = bm.Loader(source.with_index(), 500, shuffle=True, shuffle_window="3MB")
        rows = [batch["index"].tolist() for batch in loader]
        found.append((loader.state_dict()["blocks"], checksum(rows)))
    assert found == [
        ("8d94c22d7237a9f62694c94d", 2229527670),
        ("f86505a281bae819bd70734d", 948902108),
        ("4da3b9455c04202805448cc5", 279170439),
        ("7da20651be18808b08ddf19a", 144024875),
    ]
