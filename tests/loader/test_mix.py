"""Mixtures of sources, and pools whose passes outlast an epoch."""

import functools
import pickle
from collections import Counter

import numpy as np
import pytest
from torch.utils.data import DataLoader

import batchmill as bm
import batchmill.torch
from support.passes import numbers, read, saved
from support.sampled import BLOCK_BYTES, flattened, numbered, rows_of, stint

pytestmark = pytest.mark.filterwarnings("ignore:.*(shuffle_window|are repeated)")
SIZES = {"a": 960, "b": 240, "c": 24}


def sources(folder, compressed=False):
    return {
        key: numbered(folder, 1000 * n, size, compressed)
        for n, (key, size) in enumerate(SIZES.items())
    }


def assert_whole_passes(rows, slack=0):
    """No row of a source has come twice more than another, but for `slack` of them."""
    counts = np.bincount(rows, minlength=3000)
    for n, size in enumerate(SIZES.values()):
        own = counts[1000 * n :][:size]
        passes = own.sum() // size
        assert np.maximum(0, passes - own).sum() + np.maximum(0, own - passes - 1).sum() <= slack


def test_rows_are_dealt_as_the_weighted_schedule_deals_batches(tmp_path):
    mix = bm.Mix(sources(tmp_path), {"c": 2, "a": 1, "b": 1}, rows=8)
    pools = bm.Pools(sources(tmp_path), schedule="weighted", weights=[1, 1, 2], steps=8)
    (batch,) = bm.Loader(mix, 8)
    assert batch["x"].tolist() == [rows[0] for rows in map(rows_of, bm.Loader(pools, 1))]
    assert "".join(mix.keys[number] for number in batch["source"]) == "cabccabc"


@pytest.mark.parametrize("compressed", [False, True])
def test_every_batch_of_every_rank_is_close_to_the_weights(tmp_path, compressed):
    mix = bm.Mix(sources(tmp_path, compressed), [5, 3, 0], rows=1200)
    for rank in range(3):
        options = {"rank": rank, "world_size": 3, "shuffle_window": 12 * BLOCK_BYTES}
        for batch in bm.Loader(mix, 40, shuffle=True, **options):
            assert np.allclose(np.bincount(batch["source"], minlength=3), [25, 15, 0], atol=1)
            assert np.array_equal(batch["source"], batch["x"] // 1000)
            assert (np.diff(batch["x"][batch["source"] == 0]) != 1).mean() > 0.7


def test_a_compressed_block_is_decoded_about_once_a_pass(tmp_path):
    both = {n: numbered(tmp_path, 10**5 * n, size, True) for n, size in enumerate([30_000, 10_000])}
    loader = bm.Loader(bm.Mix(both, [3, 1]), 100, shuffle=True, shuffle_window=64 * BLOCK_BYTES)
    assert len({row for batch in read(loader) for row in batch}) == 40_000
    assert loader.stats()["blocks_decoded"] < 1.05 * 2000


@pytest.mark.parametrize("seed", range(32))
def test_a_mix_gives_whole_passes_across_epochs_ranks_and_resumes(tmp_path, seed):
    rng, compressed = np.random.default_rng(seed), seed % 2
    mix = bm.Mix(sources(tmp_path, compressed), rng.random(3) + 0.1, int(rng.integers(150, 700)))
    options = {"shuffle": seed % 8 < 6, "seed": seed, "drop_last": seed % 16 > 11}
    options["shuffle_window"] = 8 * BLOCK_BYTES if compressed else None
    state, rows, slack = None, [], 0
    for _ in range(5):
        make = functools.partial(bm.Loader, mix, int(rng.integers(3, 9)), **options)
        world_size = int(rng.integers(1, 5))
        whole, after = stint(make, world_size, state)
        steps, state = stint(make, world_size, state, 2)
        assert steps + stint(make, world_size, state)[0] == whole
        if rng.random() < 0.5:
            rest, after = stint(make, world_size := int(rng.integers(1, 5)), state)
            whole = steps + rest
            slack += 32 * options["drop_last"]
        slack += 0 if options["drop_last"] or len(flattened(whole)) == len(mix) else world_size
        rows, state = rows + flattened(whole), after
        assert_whole_passes(rows, slack)


@pytest.mark.parametrize("seed", range(16))
def test_pools_carry_their_passes_over_epochs_ranks_and_resumes(tmp_path, seed):
    rng, compressed = np.random.default_rng(seed), seed % 2
    schedule = {"schedule": "weighted", "weights": [8, 4, 0.1], "steps": 25}
    schedule = schedule if seed % 8 < 7 else {"schedule": "longest"}
    pools = bm.Pools(sources(tmp_path, compressed), carry_over=True, **schedule)
    window = 12 * BLOCK_BYTES if compressed else None
    make = functools.partial(bm.Loader, pools, 12, shuffle=True, seed=seed, shuffle_window=window)
    state, rows = None, []
    for _ in range(10):
        steps, state = stint(make, int(rng.integers(1, 4)), state, rng.choice([None, None, 3]))
        rows += flattened(steps)
        assert_whole_passes(rows)  # Twelve rows are enough for every rank, so none repeats.
    assert len(set(rows)) > 900


def carrying(folder, kind):
    if kind == "mix":
        return bm.Mix(sources(folder), [1, 2, 3], rows=100)
    return bm.Pools(
        sources(folder), schedule="weighted", weights=[3, 2, 1], steps=7, carry_over=True
    )


@pytest.mark.parametrize("kind", ["mix", "pools"])
def test_set_epoch_batch_at_repeat_and_workers_agree_with_an_unbroken_run(tmp_path, kind):
    def make(size=8):
        return batchmill.torch.Loader(carrying(tmp_path, kind), size, shuffle=True, drop_last=True)

    def epoch(loader):
        return list(map(rows_of, loader))

    loader = make()
    epochs = [epoch(loader) for _ in range(4)]
    assert epoch(make().repeat(4)) == [batch for each in epochs for batch in each]
    assert rows_of(make().batch_at(2, 3)) == epochs[3][2]
    later = pickle.loads(pickle.dumps(make()))
    later.set_epoch(2)
    assert epoch(later) == epochs[2]

    alone, parent = make(6), make(6)
    workers = DataLoader(parent, None, num_workers=2, persistent_workers=True, collate_fn=rows_of)
    list(workers)
    for each in (alone, parent):
        each.load_state_dict(saved(loader))
    later_epochs = [epoch(alone), epoch(alone)]
    assert [list(workers), list(workers)] == later_epochs
    assert_whole_passes([row for each in epochs + later_epochs for b in each for row in b], 6)


def test_without_carry_over_short_epochs_miss_rows():
    def seen(**options):
        pools = bm.Pools({"a": numbers(40)}, schedule="weighted", weights=[1], steps=2, **options)
        loader = bm.Loader(pools, 5, shuffle=True)
        return Counter(row for item in loader.repeat(4) for row in rows_of(item))

    assert len(seen(carry_over=False)) < 40 == len(seen())


def test_what_cannot_be_mixed_or_carried_is_refused():
    floats = bm.Arrays({"x": np.zeros(3)})
    with pytest.raises(
        bm.SchemaError, match="'x' is .*float64.* in source 'b', but .* in source 'a'"
    ):
        bm.Mix({"a": numbers(3), "b": floats}, [1, 1])
    for make, says in [
        (lambda: bm.Mix({"a": numbers(3)}, [-1]), "not negative"),
        (lambda: bm.Mix({"a": numbers(3)}, [1, 1]), "2 weights for 1 source"),
        (lambda: bm.Mix({"a": numbers(0)}, [1]), "'a' has a weight, but no rows"),
        (lambda: bm.Mix({"a": numbers(3).with_index("source")}, [1]), 'the column "source"'),
        (lambda: bm.Loader(bm.Mix({"a": floats}, [1]), 1, sampler=[0]), "rows of one source"),
        (lambda: bm.Pools({"a": floats}, carry_over=True), "none carries over"),
    ]:
        with pytest.raises(ValueError, match=says):
            make()
