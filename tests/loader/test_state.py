import json
import random
import threading
from pathlib import Path

import numpy as np
import pytest

import batchmill as bm
from support.passes import PATIENCE, flat, numbers, read, saved

FIXTURE = Path(__file__).parents[1] / "fixtures" / "states-v1.json"


def make(batch_size=4, rows=46, **options):
    return bm.Loader(numbers(rows), batch_size, **{"shuffle": True, **options})


def resumed(state, stream=None):
    stream = make() if stream is None else stream
    stream.load_state_dict(state)
    return stream


def state_after(count, stream=None):
    stream = make() if stream is None else stream
    read(stream, count)
    return saved(stream)


@pytest.fixture(scope="module")
def epochs():
    loader = make()
    return [read(loader) for _ in range(4)]


@pytest.mark.parametrize("count", range(13))
def test_resume_gives_the_rest_of_the_epoch_and_then_the_next(epochs, count):
    loader = resumed(state_after(count))
    assert len(loader) == 12
    assert [read(loader), read(loader)] == [epochs[0][count:], epochs[1]]


def test_resume_does_not_read_the_skipped_rows():
    loader = resumed(state_after(10))
    read(loader)
    assert loader.stats()["rows"] == 6


def test_a_state_saved_after_the_loop_starts_the_next_epoch(epochs):
    assert read(resumed(state_after(None))) == epochs[1]


@pytest.mark.parametrize("count", [0, 5, 12, None])
@pytest.mark.parametrize("batch_size", [4, 7])
def test_load_then_save_gives_the_same_state(count, batch_size):
    state = state_after(count)
    assert resumed(state, make(batch_size)).state_dict() == state


def test_naming_the_loaded_epoch_keeps_the_position_for_one_pass(epochs):
    loader = resumed(state_after(5))
    loader.set_epoch(0)
    assert read(loader) == epochs[0][5:]
    loader.set_epoch(0)
    assert read(loader) == epochs[0]


def test_naming_another_epoch_drops_the_position(epochs):
    loader = resumed(state_after(12))
    loader.set_epoch(1)
    assert read(loader) == epochs[1]


def test_naming_the_epoch_in_progress_keeps_the_state():
    loader = make()
    state = state_after(3, loader)
    loader.set_epoch(0)
    assert saved(loader) == state


def test_a_state_loaded_after_iter_applies_to_that_iterator(epochs):
    loader = make()
    iterator = iter(loader)
    loader.load_state_dict(state_after(5))
    assert read(iterator) == epochs[0][5:]


def test_a_loader_that_has_read_ahead_into_an_epoch_resumes_inside_it(epochs):
    other = make()
    other.set_epoch(1)
    loader = make()
    read(loader)
    assert read(resumed(state_after(5, other), loader)) == epochs[1][5:]


def test_a_peek_on_one_rank_keeps_the_loaded_position():
    rank = {"rank": 0, "world_size": 2}
    loader = resumed(state_after(2, make(**rank)), make(**rank))
    read(loader, 1)
    loader.set_epoch(0)
    assert read(loader) == read(make(**rank))[2:]


@pytest.mark.parametrize("seed", range(20))
def test_resumes_on_other_world_and_batch_sizes_deliver_each_row_once(seed):
    generator = random.Random(seed)
    rows, state, seen = generator.randint(300, 400), None, []
    for steps in [generator.randint(0, 4) for _ in range(3)] + [None]:
        world_size, batch_size = generator.randint(1, 3), generator.randint(1, 7)
        states = []
        for rank in range(world_size):
            loader = make(batch_size, rows, rank=rank, world_size=world_size, even=False)
            if state:
                loader.load_state_dict(state)
            seen += flat(read(loader, steps))
            states.append(saved(loader))
        state = states[0]
        assert steps is None or all(other == state for other in states)
    assert sorted(seen) == list(range(rows))


def test_pools_with_their_own_batch_sizes_resume():
    def pooled():
        pools = bm.Pools({"a": numbers(20), "b": numbers(9)})
        return bm.Loader(pools, {"a": 3, "b": 2}, shuffle=True).map(lambda item: item[1])

    assert read(resumed(state_after(5, pooled()), pooled())) == read(pooled())[5:]


def test_batches_that_were_only_read_ahead_do_not_count():
    loader, reached = make(), threading.Semaphore(0)
    stream = loader.map(lambda batch: reached.release() or batch, num_threads=2).prefetch(8)
    iterator = iter(stream)
    read(iterator, 2)
    assert all(reached.acquire(timeout=PATIENCE) for _ in range(10))
    assert saved(stream) == saved(loader) == state_after(2)


def test_a_batch_whose_map_failed_does_not_count():
    loader, calls = make(), iter(range(2, -1, -1))
    with pytest.raises(ZeroDivisionError):
        list(loader.map(lambda batch: 1 / next(calls)))
    assert saved(loader) == state_after(2)


CHAINS = {
    "map": lambda loader: loader.map(dict, num_threads=3),
    "take": lambda loader: loader.prefetch().take(9),
    "repeat": lambda loader: loader.repeat(3).prefetch(20),
    "repeat-take": lambda loader: loader.repeat().map(dict).take(30),
    "take-repeat": lambda loader: loader.take(5).repeat(3),
    "seeded": lambda loader: loader.repeat(2).map(
        lambda batch, rng: {"x": batch["x"] + rng.random()}, seed=3
    ),
}


@pytest.mark.parametrize("chain", CHAINS.values(), ids=CHAINS)
def test_a_stream_resumes_exactly_from_every_item(chain):
    whole = read(chain(make()))
    assert len(chain(make())) == len(whole)
    for count in range(len(whole) + 1):
        assert read(resumed(state_after(count, chain(make())), chain(make()))) == whole[count:]


def test_take_counts_from_a_state_that_was_loaded_into_the_loader(epochs):
    state = state_after(None, make().take(3))
    assert read(resumed(state).take(3)) == epochs[0][3:6]


@pytest.mark.parametrize(
    "chain",
    [
        lambda x: x.rows(),
        lambda x: x.cache(),
        lambda x: x.repeat(2).repeat(2),
        lambda x: bm.Stream([]),
    ],
)
def test_streams_that_cannot_resume_have_no_state(chain):
    stream = chain(make(shuffle=False))
    assert not hasattr(stream, "load_state_dict")
    with pytest.raises(AttributeError, match="only a loader has a state"):
        stream.state_dict()


@pytest.mark.parametrize(
    ("other", "says"),
    [({"rows": 47}, "other data"), ({"seed": 1}, "seed=1"), ({"shuffle": False}, "shuffle=False")],
)
def test_a_state_of_other_data_or_another_order_is_refused(other, says):
    loader = make(**other)
    with pytest.raises(ValueError, match=says):
        loader.load_state_dict(state_after(3))
    assert read(loader) == read(make(**other))


def test_a_state_knows_its_files_by_their_content_and_not_by_their_names(tmp_path):
    for name, first in {"a": 0, "b": 4, "moved": 0}.items():
        np.save(tmp_path / f"{name}.npy", np.arange(first, first + 4))

    def over(*names):
        return bm.Loader(bm.Arrays({"x": [tmp_path / f"{name}.npy" for name in names]}), 4)

    read(first := over("a", "b"), 1)
    (moved := over("moved", "b")).load_state_dict(state := saved(first))
    assert read(moved) == [[4, 5, 6, 7]]
    with pytest.raises(ValueError, match="other data.*fingerprint"):
        over("b", "a").load_state_dict(state)
    del state["fingerprint"]
    (swapped := over("b", "a")).load_state_dict(state)
    assert read(swapped) == [[0, 1, 2, 3]]


@pytest.mark.parametrize(
    "change",
    [
        {"epoch": -1},
        {"epoch": "1"},
        {"version": None},
        {"progress": [[0, 4, 1]]},
        {"progress": [[1, 4]]},
        {"progress": [[1, 4, -2]]},
        {"progress": [[1, 4, 13]]},
        {"progress": 3},
    ],
)
def test_a_damaged_state_is_refused(change):
    with pytest.raises(ValueError, match="damaged"):
        make().load_state_dict({**state_after(3), **change})


def test_what_is_no_state_is_refused():
    with pytest.raises(ValueError, match="not a loader's state"):
        make().load_state_dict({"weight": np.ones(3)})
    with pytest.raises(TypeError, match="not str"):
        make().load_state_dict(json.dumps(state_after(3)))


def test_a_state_of_a_later_version_is_refused():
    with pytest.raises(bm.UnsupportedError, match="Upgrade"):
        make().load_state_dict({"version": 3})


def test_stored_states_of_version_1_mean_what_they_meant():
    cases = json.loads(FIXTURE.read_text())
    assert cases
    for case in cases:
        stream = make(**case["loader"]).repeat(case["repeat"])
        assert read(resumed(case["state"], stream)) == case["batches"]


def test_spans_resume_on_another_world_size_and_are_another_order():
    def loaders(world_size, **options):
        source = bm.Arrays({"x": np.arange(24)})
        return [
            bm.Loader(source, 2, rank=r, world_size=world_size, **options)
            for r in range(world_size)
        ]

    first = loaders(2, shard="spans")
    assert [read(loader, 3) for loader in first] == [
        [[0, 1], [2, 3], [4, 5]],
        [[12, 13], [14, 15], [16, 17]],
    ]
    rest = []
    for loader in loaders(3, shard="spans"):
        loader.load_state_dict(first[0].state_dict())
        rest.append(flat(read(loader)))
    assert rest == [[6, 7, 8, 9], [10, 11, 18, 19], [20, 21, 22, 23]]
    with pytest.raises(ValueError, match="shard"):
        loaders(2)[0].load_state_dict(first[0].state_dict())
