"""Ranks and resumes, over sizes, schedules and layouts."""

import random
from collections import Counter

import pytest

from support.orders import order_of, steps_of


def random_case(seed):
    rng = random.Random(seed)
    sizes = rng.choices([0, 1, 2, 7, 24, 61, 200], k=rng.choice([1, 1, 2, 5]))
    block = rng.choice([None, 1, 5, 16])
    options = {
        "shuffle": rng.random() < 0.7,
        "seed": seed,
        "even": rng.random() < 0.6,
        "window_bytes": rng.choice([50, 450, 10**6]),
        "rule": rng.choice(["interleave", "proportional"]),
    }
    options["spans"] = not options["shuffle"] and seed % 2 == 1
    if options["rule"] == "interleave":
        options["max_active"] = rng.choice([None, 1, 2])
    return rng, sizes, [(size, block, 100) if block else size for size in sizes], options


def delivered(shares):
    return Counter((pool, row) for steps in shares for pool, rows in steps for row in rows)


def assert_each_row_once(counts, sizes, most_repeats):
    assert set(counts) == {(pool, row) for pool, size in enumerate(sizes) for row in range(size)}
    for pool, size in enumerate(sizes):
        assert sum(n for (p, _), n in counts.items() if p == pool) - size <= most_repeats


@pytest.mark.parametrize("seed", range(200))
def test_ranks_together_have_the_epoch(seed):
    rng, sizes, layouts, options = random_case(seed)
    order, batch_size, world = order_of(layouts, **options), rng.randint(1, 9), rng.randint(1, 5)
    shares = [steps_of(order, batch_size, world, rank, epoch=seed % 3) for rank in range(world)]
    assert all(1 <= len(rows) <= batch_size for steps in shares for _, rows in steps)
    assert_each_row_once(delivered(shares), sizes, world - 1 if options["even"] else 0)
    if options["even"]:
        pools = [[pool for pool, _ in steps] for steps in shares]
        assert pools == [pools[0]] * world
        assert len(pools[0]) == sum(-(-size // (world * batch_size)) for size in sizes)


@pytest.mark.parametrize("seed", range(60))
def test_drop_last_gives_only_full_steps_and_no_repeat(seed):
    rng, sizes, layouts, options = random_case(seed)
    order = order_of(layouts, drop_last=True, **options)
    batch_size, world = rng.randint(1, 9), rng.randint(1, 5)
    shares = [steps_of(order, batch_size, world, rank) for rank in range(world)]
    steps = sum(size // (world * batch_size) for size in sizes)
    assert [len(share) for share in shares] == [steps] * world
    assert sorted(delivered(shares).values()) == [1] * (steps * world * batch_size)


@pytest.mark.parametrize("seed", range(300))
def test_resuming_again_and_again_on_other_ranks_gives_each_row_once(seed):
    rng, sizes, layouts, options = random_case(seed)
    order, history, shares = order_of(layouts, **options), [], []
    for last in (False, False, False, True):
        batch_size, world = rng.randint(1, 6), rng.randint(1, 4)
        rest = [steps_of(order, batch_size, world, rank, history=history) for rank in range(world)]
        taken = len(rest[0]) if last else rng.randint(0, len(rest[0]))
        shares += [steps[:taken] for steps in rest]
        history.append((world, batch_size, taken))
    assert_each_row_once(delivered(shares), sizes, 3 if options["even"] else 0)


@pytest.mark.parametrize("shuffle", [False, True])
def test_ranks_take_the_batches_of_one_process_in_turn(shuffle):
    order = order_of([103], shuffle=shuffle)
    shares = [steps_of(order, 4, 3, rank) for rank in range(3)]
    dealt = [row for step in zip(*shares, strict=True) for _, rows in step for row in rows]
    assert dealt == steps_of(order, 103)[0][1]


@pytest.mark.parametrize("rule", ["longest", "weighted"])
def test_schedules_that_restart_keep_the_fraction_left_and_finish_their_passes(rule):
    options = {"weights": [1.0, 1.0], "steps": 40} if rule == "weighted" else {}
    order = order_of([80, 12], shuffle=True, rule=rule, **options)
    before = steps_of(order, 4)[:10]
    whole = len(steps_of(order, 2))
    after = steps_of(order, 2, history=[(1, 4, 10)])
    assert len(after) == whole * 3 // 4
    small = [row for pool, rows in before + after if pool == 1 for row in rows]
    passes = [small[start : start + 12] for start in range(0, len(small) - 11, 12)]
    assert [sorted(rows) for rows in passes] == [list(range(12))] * len(passes)
    assert len(set(map(tuple, passes))) == len(passes) >= 4
