import zlib
from collections import Counter

import h5py
import numpy as np
import pytest
from batchmill_probes import work_of

import batchmill as bm
from batchmill import _core
from support.numbered import numbers, write_numbered
from support.orders import epoch_of, order_of, steps_of


@pytest.mark.parametrize("size", [0, 1, 2, 1023, 1024, 1025, 2047, 2048, 2049, 65_537, 1_000_003])
def test_a_permutation_has_every_value_once(size):
    np.testing.assert_array_equal(np.sort(_core.permutation(size, size)), np.arange(size))


def assert_uniform(counts):
    """Chi-squared, within five standard deviations either way."""
    counts = np.ravel(counts)
    statistic = ((counts - counts.mean()) ** 2 / counts.mean()).sum()
    assert abs(statistic - len(counts)) < 5 * np.sqrt(2 * len(counts))


def test_every_order_of_a_few_rows_is_as_likely():
    order = order_of([5], shuffle=True)
    seen = Counter(tuple(steps_of(order, 5, epoch=epoch)[0][1]) for epoch in range(6000))
    assert len(seen) == 120
    assert_uniform(list(seen.values()))


@pytest.mark.parametrize("size", [1100, 5000])
def test_places_and_gaps_between_neighbours_are_uniform(size):
    orders = np.stack([_core.permutation(size, seed) for seed in range(2000)])
    cells = np.arange(size) * 50 // size * 50 + orders * 50 // size
    assert_uniform(np.bincount(cells.ravel()))
    for distance in (1, 32, 64):
        gaps = (orders[:, distance:] - orders[:, :-distance]) % size
        assert_uniform(np.bincount(gaps.ravel())[1:])


def write_sorted_classes(path, blocks, block_rows):
    rows = blocks * block_rows
    with h5py.File(path, "w") as file:
        labels = np.arange(rows, dtype=np.int64) * 10 // rows
        file.create_dataset("label", data=labels, chunks=(block_rows,), compression="gzip")
    return bm.HDF5(path)


@pytest.mark.parametrize("world_size", [1, 3])
def test_windows_of_256_blocks_mix_sorted_classes_like_a_full_shuffle(tmp_path, world_size):
    source = write_sorted_classes(tmp_path / "a.h5", blocks=2560, block_rows=128)
    ranks = {"rank": world_size - 1, "world_size": world_size}
    loader = bm.Loader(source, 1024, shuffle=True, shuffle_window=256 * 128 * 8, **ranks)
    mixes = [np.bincount(batch["label"], minlength=10) / len(batch["label"]) for batch in loader]
    assert np.mean([np.abs(mix - 0.1).sum() / 2 for mix in mixes]) < 0.05
    assert loader.stats()["blocks_decoded"] <= 2560 // world_size + 2


@pytest.mark.filterwarnings("ignore:Rows are shuffled within")
@pytest.mark.parametrize("shuffle", [False, True])
def test_each_block_is_decoded_once_an_epoch_or_once_for_all_if_it_fits(tmp_path, shuffle):
    source = bm.TFRecord(write_numbered(tmp_path / "a", 12_000, compression="zlib", filler=1000))
    decoded = {}
    for window in ("3MB", None):
        loader = bm.Loader(source, 100, shuffle=shuffle, shuffle_window=window)
        for _ in range(3):
            assert sorted(numbers(loader)) == list(range(12_000))
        decoded[window] = loader.stats()["blocks_decoded"]
    assert decoded[None] == 12
    # In order, the first blocks of the next epoch may still be there from this one.
    assert decoded["3MB"] == 36 or (shuffle and 30 <= decoded["3MB"] < 36)


def test_datasets_chunked_differently_are_each_decoded_once(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(
            "x", data=np.ones((8000, 500), "u1"), chunks=(8, 500), compression="lzf"
        )
        file.create_dataset("n", data=np.arange(8000), chunks=(50,), compression="gzip")
    loader = bm.Loader(bm.HDF5(tmp_path / "a.h5"), 64, shuffle=True, shuffle_window=400_000)
    assert sorted(numbers(loader)) == list(range(8000))
    assert loader.stats()["blocks_decoded"] == 1000 + 160


def test_scattered_reads_decode_a_block_at_most_once(tmp_path):
    source = write_sorted_classes(tmp_path / "a.h5", blocks=100, block_rows=64)
    scattered = source.subset(np.random.default_rng(0).permutation(6400))
    with pytest.warns(UserWarning, match="decodes each block about .* times.*Sort"):
        loader = bm.Loader(scattered, 3200, shuffle_window=4096)
    assert [len(batch["label"]) for batch in loader] == [3200, 3200]
    assert loader.stats()["blocks_decoded"] <= 200


@pytest.mark.parametrize("window", [8 * 512, 100])
def test_a_window_that_is_given_is_obeyed_however_few_blocks_it_holds(tmp_path, window):
    source = write_sorted_classes(tmp_path / "a.h5", blocks=100, block_rows=64).with_index("n")
    loader = bm.Loader(source, 200, shuffle=True, shuffle_window=window)
    epochs = [numbers(loader), numbers(loader)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(6400))
    assert epochs[0] != epochs[1]


def test_the_default_window_grows_to_mix_large_blocks(tmp_path):
    rows, width = 640, 1 << 16  # 40 MB for each class.
    with h5py.File(tmp_path / "a.h5", "w") as file:
        x = file.create_dataset("x", (8 * rows, width), "u1", chunks=(rows, width), compression=1)
        chunk = zlib.compress(bytes(rows * width), 1)
        for label in range(8):
            x.id.write_direct_chunk((label * rows, 0), chunk)
        file["y"] = np.arange(8).repeat(rows)
    batch = next(iter(bm.Loader(bm.HDF5(tmp_path / "a.h5"), 128, shuffle=True)))
    assert set(batch["y"]) == set(range(8))


def test_a_given_window_keeps_reads_of_uncompressed_data_close_together():
    rows = 2**23
    loader = bm.Loader(
        bm.Arrays({"n": np.arange(rows)}), 2**16, shuffle=True, shuffle_window="32MB"
    )
    blocks = [set(np.unique(batch["n"] * 64 // rows).tolist()) for batch in loader]
    assert blocks[0] == blocks[63] != blocks[64]
    assert len(blocks[0]) == 32


@pytest.mark.parametrize("world_size", [2, 7, 50])
def test_ranks_with_20_blocks_each_decode_little_more_than_one_process(world_size):
    blocks = 20 * world_size
    order = order_of([(blocks * 97 - 3, 97, 1000)], shuffle=True, window_bytes=16_000)
    decoded = 0
    for rank in range(world_size):
        rows = [row for _, batch in steps_of(order, 31, world_size, rank) for row in batch]
        decoded += len({row // 97 for row in rows})
    assert decoded <= 1.2 * blocks


@pytest.mark.parametrize("layout", [10**10, (10**10, 20_000, 2**20)])
def test_any_step_of_a_huge_resumed_epoch_takes_no_table_of_rows_and_no_replay(layout):
    order = order_of([layout], shuffle=True)
    history = [(1024, 256, 20_000), (512, 1024, 3000)]
    epoch = epoch_of(order, 128, world_size=1000, rank=777, epoch=3, history=history)
    assert epoch.steps == -(-(10**10 - 1024 * 256 * 20_000 - 512 * 1024 * 3000) // 128_000)
    rows = np.concatenate([epoch.at(step)[1] for step in (epoch.steps - 2, 0, 12_345)])
    assert len(set(rows.tolist())) == 3 * 128
    assert 2**32 < rows.max() < 10**10
    blocks = 500_000 if isinstance(layout, tuple) else 0
    assert work_of(epoch) <= 10 + 1.1 * blocks


def test_any_step_of_a_huge_weighted_schedule_is_found_without_walking_to_it():
    order = order_of([10**10, 10**6, 5], rule="weighted", weights=[0.7, 0.2, 0.1], steps=10**12)
    epoch = epoch_of(order, 4, 1024, 1023, history=[(512, 4, 10**11)])
    pools = Counter(epoch.at(5 * 10**11 + step)[0] for step in range(100))
    assert pools == {0: 70, 1: 20, 2: 10}
    assert work_of(epoch) < 1000


def test_a_rank_keeps_windows_only_for_its_own_span():
    blocks, ranks = 1_000_000, 512
    order = order_of([(blocks * 10, 10, 1 << 20)], shuffle=True)
    for history in ([], [(64, 5, 100)]):
        epoch = epoch_of(order, 5, ranks, rank=300, history=history)
        epoch.at(7)
        assert blocks / ranks / 2 < work_of(epoch) < 1.5 * blocks / ranks
