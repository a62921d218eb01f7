"""Rows by weight, by class, and as torch's samplers and functions list them."""

import functools
import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats
from torch.utils import data as tud

import batchmill as bm
import batchmill.torch
from batchmill import images
from support.passes import flat, numbers, read, saved
from support.sampled import BLOCK_BYTES, flattened, numbered, stint

pytestmark = pytest.mark.filterwarnings("ignore:.*shuffle_window")


def fits(counts, weights):
    """Whether a chi-square test finds them neither too far from the weights nor too near."""
    expected = np.asarray(weights) / np.sum(weights) * np.sum(counts)
    return 1e-4 < stats.chisquare(counts, expected).pvalue < 1 - 1e-4


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_frequencies_follow_the_weights_and_weight_0_never_comes(tmp_path, seed, compressed):
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(size=1000) * (rng.random(1000) < 0.7)
    weights[200:300] = 0
    source, sampler = numbered(tmp_path, 0, 1000, compressed), bm.Weighted(weights, 500_000)
    loader = bm.Loader(source, 4096, sampler=sampler, seed=seed, shuffle_window=10 * BLOCK_BYTES)
    counts = np.bincount(flat(read(loader)), minlength=1000)
    assert counts.sum() == 500_000 and not counts[weights == 0].any()
    assert fits(counts[weights > 0], weights[weights > 0])
    assert not fits(counts[weights > 0], weights[weights > 0] ** 1.05)


def test_short_epochs_reach_blocks_that_are_due_less_than_one_draw(tmp_path):
    weights = np.repeat(np.arange(1, 51), 20)
    source = numbered(tmp_path, 0, 1000, True)
    loader = bm.Loader(source, 7, sampler=bm.Weighted(weights, 7), shuffle_window=4 * BLOCK_BYTES)
    blocks = np.bincount(np.array([read(loader) for _ in range(3000)]).ravel() // 20)
    assert np.allclose(blocks, np.arange(1, 51) / 1275 * 21_000, rtol=0.1, atol=20)


@pytest.mark.parametrize("world_size", [1, 4])
def test_a_rare_class_of_sorted_compressed_data_is_in_every_window_of_every_rank(
    tmp_path, world_size
):
    labels = np.repeat([0, 1, 2], [30_000, 9_900, 100])
    source = bm.zip(numbered(tmp_path, 0, 40_000, True), bm.Arrays({"label": labels}))
    options = {"sampler": bm.Balanced("label"), "shuffle_window": 100 * BLOCK_BYTES}
    decoded = 0
    for rank in range(world_size):
        loader = bm.Loader(source, 1000, rank=rank, world_size=world_size, **options)
        for batch in loader:
            assert np.allclose(np.bincount(batch["label"]), 333, atol=70)
        decoded += loader.stats()["blocks_decoded"]
    assert decoded < 1.1 * 2000


def test_weights_come_from_a_column_a_tensor_or_a_function_of_the_epoch():
    source = bm.Arrays({"x": np.arange(3), "w": np.array([0, 2, 0], "u1")})
    for weights in ("w", torch.tensor([0.0, 1, 0], requires_grad=True), [False, True, False]):
        assert read(bm.Loader(source, 2, sampler=bm.Weighted(weights))) == [[1, 1], [1]]
    loader = bm.Loader(source, 3, sampler=bm.Weighted(lambda epoch: np.arange(3) == epoch))
    assert read(loader.repeat(3)) == [[0, 0, 0], [1, 1, 1], [2, 2, 2]]


def test_per_class_gives_different_classes_and_rows_in_every_batch():
    labels = np.random.default_rng(0).choice(list("abcdefg"), 300, p=np.arange(1, 8) / 28)
    source = bm.Arrays({"x": np.arange(300), "label": labels})
    batches = read(bm.Loader(source, 12, sampler=bm.Balanced("label", 4, rows=84_000)))
    for batch in batches:
        assert list(Counter(labels[batch]).values()) == [4, 4, 4] and len(set(batch)) == 12
    counts = np.bincount(flat(batches))
    assert np.allclose([counts[labels == each].sum() for each in "abcdefg"], 12_000, rtol=0.03)
    assert fits(counts[labels == "g"], np.ones(sum(labels == "g")))


def shuffled(epoch):
    return torch.randperm(190)


def in_batches(epoch):
    return [part.tolist() for part in np.array_split(shuffled(epoch), 41)]


SAMPLERS = {
    "weighted": (bm.Weighted(np.arange(200) % 7, 333), 4),
    "by epoch": (bm.Weighted(functools.partial(np.roll, np.arange(200))), 4),
    "balanced": (bm.Balanced("label"), 4),
    "per class": (bm.Balanced("label", 2), 4),
    "function": (shuffled, 4),
    "torch": (tud.WeightedRandomSampler(np.arange(200), 150), 4),
    "batches": (in_batches, None),
    "torch's batches": (tud.BatchSampler(tud.RandomSampler(range(200)), 7, False), None),
}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", SAMPLERS)
def test_any_resumes_give_the_rows_of_an_unbroken_run(tmp_path, name, seed):
    rng, (sampler, size) = np.random.default_rng(seed), SAMPLERS[name]
    source = bm.zip(
        numbered(tmp_path, 0, 200, seed % 2), bm.Arrays({"label": np.arange(200) // 60})
    )
    options = {"seed": seed, "drop_last": seed % 4 > 1, "sampler": sampler}
    options["shuffle_window"] = 3 * BLOCK_BYTES if seed % 2 else None
    make = functools.partial(bm.Loader, source, size, **options)
    first, *later = rng.integers(1, 5, 3).tolist()

    _, start = stint(make, first)
    whole, _ = stint(make, first, start)
    assert whole != stint(make, first)[0]
    assert [make(rank=0, world_size=first).batch_at(3, 1)["x"].tolist()] == [whole[3][0]]
    steps, state = stint(make, first, start, 3)
    assert steps + stint(make, first, state)[0] == whole
    more, state = stint(make, later[0], state, 2)
    steps += more + stint(make, later[1], state)[0]
    found, expected = Counter(flattened(steps)), Counter(flattened(whole))
    # Only a last step differs: it is dropped, or filled up so that each rank has something.
    unit = 7 if size is None else 4 if name == "per class" else 1
    slack = 4 * (size or 7) if options["drop_last"] else 3 * unit
    assert (found - expected).total() <= slack and (expected - found).total() <= slack
    if first == later[1] == 1 and not options["drop_last"]:
        assert found == expected


@pytest.mark.parametrize("name", SAMPLERS)
def test_workers_give_the_same_epochs(name):
    sampler, size = SAMPLERS[name]
    source = bm.Arrays({"x": np.arange(200), "label": np.arange(200) // 60})
    alone = batchmill.torch.Loader(source, size, sampler=sampler)
    copy = pickle.loads(pickle.dumps(alone))
    workers = tud.DataLoader(copy, None, num_workers=2, persistent_workers=True)
    assert [read(workers), read(workers)] == [read(alone), read(alone)]


def test_a_sampler_runs_once_an_epoch_and_leaves_torchs_generator_alone():
    calls = []

    def sampler(epoch):
        calls.append(epoch)
        return torch.randperm(9)[: 4 + epoch]

    loader, before = bm.Loader(numbers(9), 1, sampler=sampler), torch.get_rng_state()
    assert [(len(loader), len(list(loader))) for _ in range(3)] == [(4, 4), (5, 5), (6, 6)]
    assert calls == [0, 1, 2] and torch.equal(torch.get_rng_state(), before)
    assert read(bm.Loader(numbers(9), 1, sampler=lambda epoch: [])) == []


def test_a_row_that_comes_twice_draws_twice():
    pixels = bm.Arrays({"x": np.arange(256, dtype="u1").reshape(1, 16, 16, 1)})
    crops = pixels.images("x", [images.RandomCrop(1)], mode="L")
    for size, sampler in [(50, bm.Weighted([1], 50)), (None, [[0] * 50])]:
        loader = bm.Loader(crops, size, sampler=sampler)
        (batch,) = loader
        assert len(np.unique(batch["x"])) > 35
        assert np.array_equal(loader.batch_at(0, 0)["x"], batch["x"])


def test_a_resume_that_finds_other_rows_says_so():
    counter = itertools.count()

    def make():
        return bm.Loader(numbers(9), 2, sampler=lambda epoch: np.roll(range(9), next(counter)))

    read(loader := make(), 1)
    with pytest.raises(ValueError, match="sampler gives other rows for epoch 0"):
        make().load_state_dict(saved(loader))
    weighted = [bm.Loader(numbers(2), 1, sampler=bm.Weighted(w)) for w in ([1, 2], [2, 1])]
    with pytest.raises(ValueError, match="saved with sampler="):
        weighted[0].load_state_dict(saved(weighted[1]))


@pytest.mark.parametrize(
    ("make", "size", "says"),
    [
        (lambda: bm.Weighted([1, -1, 1]), 2, "not negative, but row 1 has -1"),
        (lambda: bm.Weighted([1, 1, np.nan]), 2, "row 2 has nan"),
        (lambda: bm.Weighted([0, 0, 0]), 2, "all 0"),
        (lambda: bm.Weighted([1, 1]), 2, "2 weights for 3 rows"),
        (lambda: bm.Weighted(lambda epoch: [1] * 4), 2, "epoch 0 has 4 weights for 3 rows"),
        (lambda: bm.Balanced("x", 2), 3, "per_class=2 times a number of classes"),
        (lambda: bm.Balanced("x", 1), 4, "'x' has 3"),
        (lambda: lambda epoch: [0, 3], 2, "gives row 3, outside a source of 3"),
        (lambda: lambda epoch: [-1], 2, "gives row -1"),
        (lambda: lambda epoch: [0.5], 2, "must give row numbers"),
        (lambda: lambda epoch: [[0], []], None, "batch 1 .* is empty"),
        (lambda: lambda epoch: [[0]], 2, "pass None as batch_size"),
        (lambda: lambda epoch: [0], None, "needs a batch_size"),
        (lambda: iter([0]), 2, "sampler must be"),
        (lambda: tud.BatchSampler(tud.DistributedSampler([0], 2, 0), 1, False), None, "lose rows"),
    ],
)
def test_bad_samplers_get_a_clear_message(make, size, says):
    with pytest.raises((ValueError, IndexError, TypeError), match=says):
        read(bm.Loader(numbers(3), size, sampler=make()))


def test_a_small_class_fills_its_share_and_decoding_blocks_again_warns(tmp_path):
    source = bm.Arrays({"x": np.arange(6), "label": [7, 7, 7, 7, 8, 8]})
    (batch,) = read(bm.Loader(source, 8, sampler=bm.Balanced("label", 4)))
    assert sorted(batch) == [0, 1, 2, 3, 4, 4, 5, 5]
    with pytest.warns(UserWarning, match="takes rows from anywhere.*bm.Weighted"):
        bm.Loader(numbered(tmp_path, 0, 200, True), 4, sampler=shuffled, shuffle_window=400)
