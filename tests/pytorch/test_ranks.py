import multiprocessing
import pickle
import tempfile
import traceback
from functools import partial

import pytest
from torch import distributed
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.data import DataLoader

import batchmill as bm
import batchmill.torch as bt
from batchmill.torch import ranks
from support.passes import PATIENCE, numbers, read


def on_two_ranks(folder, function):
    """What `function(rank)` returns on each rank of a gloo group."""
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def run(rank):
        try:
            store = distributed.FileStore(str(folder / "store"), 2)
            distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
            results.put((rank, function(rank)))
            distributed.barrier()
        except BaseException:
            results.put((rank, traceback.format_exc()))

    processes = [context.Process(target=run, args=(rank,)) for rank in range(2)]
    for process in processes:
        process.start()
    try:
        return [result for _, result in sorted(results.get(timeout=PATIENCE) for _ in processes)]
    finally:
        for process in processes:
            process.kill()
            process.join()


@pytest.fixture(autouse=True)
def contained(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # Killed ranks clean nothing up.
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def share(rank, epoch=0):
    loader = bm.Loader(numbers(16), 2, shuffle=True, rank=rank, world_size=2)
    loader.set_epoch(epoch)
    return read(loader)


def test_the_rank_is_found_when_the_loader_is_used(tmp_path):
    loader = bt.Loader(numbers(16), 2, shuffle=True)
    assert len(loader) == 8
    results = on_two_ranks(tmp_path, lambda rank: (len(loader), read(loader)))
    assert results == [(4, share(0)), (4, share(1))]


def test_ranks_forked_from_one_parent_keep_their_workers_epochs_apart(tmp_path):
    loader = bt.Loader(numbers(16), 2, shuffle=True)
    wrapper = DataLoader(loader, batch_size=None, num_workers=2)
    assert on_two_ranks(tmp_path, lambda rank: read(wrapper)) == [share(0), share(1)]


def test_forked_ranks_go_on_from_the_epoch_that_the_parents_workers_reached(tmp_path):
    loader = bt.Loader(numbers(16), 2, shuffle=True)
    wrapper = DataLoader(loader, batch_size=None, num_workers=2)
    read(wrapper)
    results = on_two_ranks(tmp_path, lambda rank: [read(loader), read(wrapper)])
    assert results == [[share(rank, 1), share(rank, 2)] for rank in range(2)]
    assert loader.state_dict()["epoch"] == 1


def store_without(missing):
    """A store written in Python that works, but for one method."""
    real = distributed.HashStore()
    methods = {"set", "get", "add", "compare_set", "check", "clone"} - {missing}
    members = {name: lambda self, *args, name=name: getattr(real, name)(*args) for name in methods}
    return type("PartialStore", (distributed.Store,), members)()


STORES = {
    "mpi": distributed.Store,
    "fake": FakeStore,
    **{name: partial(store_without, name) for name in ("add", "compare_set", "check", "clone")},
}


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("make_store", STORES.values(), ids=STORES)
def test_a_store_that_cannot_compare_the_ranks_does_not_stop_them(monkeypatch, make_store, workers):
    monkeypatch.setattr(ranks, "PATIENCE_SECONDS", 0)
    store = make_store()
    distributed.init_process_group("fake", store=store, rank=1, world_size=2)
    try:
        loader = bt.Loader(numbers(16), 2, shuffle=True)
        wrapper = DataLoader(loader, batch_size=None, num_workers=workers)
        assert [read(wrapper), read(wrapper)] == [share(1), share(1, 1)]
        assert len(loader) == len(pickle.loads(pickle.dumps(loader))) == 4
    finally:
        distributed.destroy_process_group()


def test_a_pickled_loader_keeps_its_rank_where_there_is_no_group(tmp_path):
    loader = bt.Loader(numbers(16), 2, shuffle=True)
    copies = on_two_ranks(tmp_path, lambda rank: pickle.dumps(loader))
    assert [read(pickle.loads(copy)) for copy in copies] == [share(0), share(1)]


def test_a_loader_for_one_process_is_neither_divided_nor_compared(tmp_path):
    def own_data(rank):
        return read(bt.Loader(numbers(2 + rank), 4, world_size=1))

    assert on_two_ranks(tmp_path, own_data) == [[[0, 1]], [[0, 1, 2]]]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("differing", ["rows", "batch_size", "seed"])
def test_ranks_that_see_different_data_all_get_an_error(tmp_path, monkeypatch, differing, workers):
    monkeypatch.setattr(ranks, "PATIENCE_SECONDS", PATIENCE)

    def disagree(rank):
        values = {"rows": 16, "batch_size": 2, "seed": 0}
        values[differing] += 2 * rank
        loader = bt.Loader(numbers(values.pop("rows")), shuffle=True, **values)
        with pytest.raises(ValueError, match="ranks see different data.*test_ranks.py"):
            next(iter(DataLoader(loader, batch_size=None, num_workers=workers)))

    assert on_two_ranks(tmp_path, disagree) == [None, None]


def test_one_rank_alone_may_peek_take_len_and_build_other_loaders(tmp_path, monkeypatch):
    monkeypatch.setattr(ranks, "PATIENCE_SECONDS", 0.05)

    def peek_first(rank):
        if rank == 0:
            read(bt.Loader(numbers(99), 5), 1)
        loader = bt.Loader(numbers(16), 2, shuffle=True)
        if rank == 0:
            len(loader)
            read(loader, 1)
        distributed.barrier()
        return read(loader)

    assert on_two_ranks(tmp_path, peek_first) == [share(0), share(1)]


@pytest.mark.parametrize("kind", [bm.Loader, bt.Loader])
def test_under_a_launcher_a_loader_that_knows_no_ranks_allows_only_a_peek(monkeypatch, kind):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    loader = kind(numbers(4), 2)
    assert (len(loader), read(loader, 1)) == (2, [[0, 1]])
    with pytest.raises(ValueError, match="read all the rows.*world_size=1"):
        read(loader)
    assert read(kind(numbers(4), 2, world_size=1)) == [[0, 1], [2, 3]]
    assert read(bt.Loader(numbers(4), 2, rank=1, world_size=2)) == [[2, 3]]
