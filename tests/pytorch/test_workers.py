import copy
import gc
import glob
import os
import pickle
import signal

import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import batchmill as bm
import batchmill.torch as bt
from batchmill.torch import shared_record
from batchmill.torch.workers import SharedEpochs
from support.passes import flat, numbers, read, saved

pytestmark = [
    pytest.mark.filterwarnings("ignore:This DataLoader will create"),
    pytest.mark.filterwarnings("ignore:'set_vital' is deprecated"),
]
RANK = {"rank": 1, "world_size": 2}
persistence = pytest.mark.parametrize("persistent", [False, True])


def make(**options):
    return bt.Loader(numbers(56), 4, shuffle=True, **options)


def epoch(number, **options):
    loader = make(**options)
    loader.set_epoch(number)
    return read(loader)


def wrap(stream, workers=3, persistent=False, method="fork", kind=DataLoader, **options):
    if workers:
        options.update(persistent_workers=persistent, multiprocessing_context=method, timeout=120)
    return kind(stream, batch_size=None, num_workers=workers, **options)


@persistence
@pytest.mark.parametrize("options", [{}, RANK])
def test_workers_give_the_loaders_own_order_and_a_new_one_each_epoch(persistent, options):
    wrapper = wrap(make(**options), persistent=persistent)
    for number in range(3):
        torch.manual_seed(0)
        assert read(wrapper, len(wrapper) if number else None) == epoch(number, **options)


@pytest.mark.integration
@persistence
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_spawned_workers_share_the_epoch_too(method, persistent):
    loader = make()
    wrapper = wrap(loader, 2, persistent, method)
    assert [read(wrapper), read(wrapper)] == [epoch(0), epoch(1)]
    assert read(loader) == epoch(2)
    if persistent:
        loader.set_epoch(7)
        assert read(wrapper) == epoch(7)


@persistence
def test_workers_see_the_parents_epoch_and_state(persistent):
    loader, other = make(), make()
    wrapper = wrap(loader, persistent=persistent)
    read(loader)
    assert read(wrapper) == epoch(1)
    loader.set_epoch(7)
    assert read(wrapper) == epoch(7)
    assert saved(loader)["epoch"] == 8
    assert read(loader) == epoch(8)
    assert read(wrapper) == epoch(9)
    read(other, 4)
    loader.load_state_dict(saved(other))
    loader.set_epoch(0)
    assert [read(wrapper), read(wrapper)] == [epoch(0)[4:], epoch(1)]


@persistence
@pytest.mark.parametrize(("options", "following"), [({}, 1), (RANK, 0)])
def test_an_abandoned_pass_means_the_same_as_without_workers(persistent, options, following):
    wrapper = wrap(make(**options), 2, persistent, prefetch_factor=1)
    read(wrapper, 1)
    assert read(wrapper) == epoch(following, **options)


def test_more_workers_than_batches():
    wrapper = wrap(bt.Loader(numbers(3), 2), 4)
    assert read(wrapper) == read(wrapper) == [[0, 1], [2]]


def test_the_parent_refuses_a_state_that_only_the_dataloader_knows():
    loader = make()
    iterator = iter(wrap(loader, 2))
    next(iterator)
    with pytest.raises(RuntimeError, match="StatefulDataLoader"):
        loader.state_dict()


def name_epoch_five(worker):
    torch.utils.data.get_worker_info().dataset.set_epoch(5)


def test_an_epoch_named_inside_the_workers_counts():
    assert read(wrap(make(), worker_init_fn=name_epoch_five)) == epoch(5)


CHAINS = {
    "take": lambda loader: loader.take(5),
    "repeat": lambda loader: loader.repeat().prefetch().take(33),
    "take-repeat": lambda loader: loader.take(2).repeat(4),
    "seeded": lambda loader: loader.map(
        lambda batch, rng: {"x": batch["x"] + rng.random()}, seed=1
    ),
}


@pytest.mark.parametrize("chain", CHAINS.values(), ids=CHAINS)
def test_a_stream_gives_the_same_items_with_and_without_workers(chain):
    wrapper, alone = wrap(chain(make())), chain(make())
    assert [read(wrapper), read(wrapper)] == [read(alone), read(alone)]


def test_each_worker_caches_its_own_share(tmp_path):
    stream = bt.Loader(numbers(20), 2).cache(tmp_path / "cache")
    for workers in (2, 2, 3, 0):
        assert flat(read(wrap(stream, workers))) == list(range(20))


def test_a_sequence_is_dealt_to_the_workers_and_shuffled_anew():
    wrapper = wrap(bt.Stream(range(30)).shuffle(30))
    first, second = list(wrapper), list(wrapper)
    assert sorted(first) == sorted(second) == list(range(30))
    assert first != second


@pytest.mark.parametrize("stream", [bt.from_generator(range, (9,)), bt.Stream(bm.Stream([1]))])
def test_what_workers_cannot_divide_is_refused_and_not_doubled(stream):
    with pytest.raises(ValueError, match="cannot be divided among"):
        list(wrap(stream, 2))


def shared_blocks():
    return sum("memfd:batchmill" in os.path.realpath(fd) for fd in glob.glob("/proc/self/fd/*"))


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="counts memfd descriptors")
def test_loaders_share_their_descriptors_and_give_them_back():
    gc.collect()
    before = shared_blocks()
    loaders = [bt.Stream(range(2)) for _ in range(600)]
    assert all(list(loader) == [0, 1] for loader in loaders)
    assert shared_blocks() == before
    assert list(wrap(loaders[-1], 2)) == [0, 1]
    assert before < shared_blocks() <= before + 10
    del loaders
    gc.collect()
    assert shared_blocks() <= before + 2


def test_a_python_without_memfd_shares_the_epoch_too(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr(shared_record, "_unused", [])
    wrapper = wrap(make())
    assert [read(wrapper), read(wrapper)] == [epoch(0), epoch(1)]


def die_holding_the_lock(worker):
    SharedEpochs._summary = lambda self: os.kill(os.getpid(), signal.SIGKILL)


def test_a_worker_killed_while_it_holds_the_lock_blocks_no_one():
    loader = make()
    with pytest.raises(RuntimeError, match="DataLoader worker"):
        read(wrap(loader, 1, worker_init_fn=die_holding_the_lock))
    loader.set_epoch(3)
    assert read(wrap(loader)) == epoch(3)


@persistence
def test_dataloaders_with_equal_seeds_read_an_epoch_each_at_once(persistent):
    loader = make()
    wrappers = [wrap(loader, workers, persistent) for workers in (2, 3, 3)]
    for first in (0, 3):
        iterators = []
        for wrapper in wrappers:
            torch.manual_seed(0)
            iterators.append(iter(wrapper))
        orders = [read(iterator) for iterator in iterators]
        assert sorted(orders) == sorted(epoch(first + number) for number in range(3))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_starts_where_the_workers_got_to_and_goes_its_own_way(duplicate):
    loader = make()
    read(wrap(loader))
    twin = duplicate(loader)
    assert [read(wrap(twin)), read(twin), read(wrap(twin))] == [epoch(1), epoch(2), epoch(3)]
    assert read(wrap(loader)) == epoch(1)


@persistence
def test_workers_follow_a_pass_that_the_parent_left_at_its_last_batch(persistent):
    loader = make(**RANK)
    wrapper = wrap(loader, persistent=persistent)
    read(wrapper)
    read(loader, len(loader))
    assert read(wrapper) == epoch(2, **RANK)


def test_a_state_with_a_long_history_reaches_persistent_workers():
    def pooled():
        return bt.Loader(bm.Pools({key: numbers(6) for key in "ab"}), {"a": 1, "b": 2})

    loader, reference = pooled(), pooled()
    wrapper = wrap(loader.map(lambda item: item[1]), persistent=True)
    read(wrapper)
    state = {**saved(reference), "progress": [[1, [2, 1], 0]] * 2000 + [[1, [1, 2], 2]]}
    loader.load_state_dict(state)
    reference.load_state_dict(state)
    assert read(wrapper) == read(batch for _, batch in reference)


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (1, False), (3, False), (3, True)])
@pytest.mark.parametrize("count", [0, 1, 5, 13, 14, None])
def test_stateful_dataloader_resumes_exactly_in_a_later_epoch(workers, persistent, count):
    def stateful():
        return wrap(make(), workers, persistent, kind=StatefulDataLoader)

    first, second = stateful(), stateful()
    read(first)
    read(iter(first), count)
    second.load_state_dict(first.state_dict())
    if count is not None:
        assert read(second) == epoch(1)[count:]
    assert read(second) == epoch(2)


@pytest.mark.parametrize("chain", CHAINS.values(), ids=CHAINS)
def test_stateful_dataloader_resumes_a_stream_again_and_again(chain):
    whole, received, state = read(chain(make())), [], None
    for count in (1, 3, len(whole) // 2, None):
        wrapper = wrap(chain(make()), kind=StatefulDataLoader)
        if state:
            wrapper.load_state_dict(state)
        received += read(wrapper, count and min(count, len(whole) - len(received)))
        state = wrapper.state_dict()
    assert received == whole


def test_a_workers_state_is_refused_outside_a_worker():
    with pytest.raises(ValueError, match="one of 2 DataLoader workers"):
        make().load_state_dict({**saved(make()), "turn": [1, 2]})
