import copy
import multiprocessing
import pickle

import numpy as np
import pytest

import batchmill as bm
from support.passes import flat, numbers, read


def test_an_epoch_has_each_row_once_and_len_counts_its_batches():
    loader = bm.Loader(numbers(10), 4)
    assert read(loader) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert len(loader) == 3
    assert len(bm.Loader(numbers(10), 4, drop_last=True)) == 2


@pytest.mark.parametrize("rows", [0, 3])
@pytest.mark.filterwarnings("ignore:The source gives no batch")
def test_a_loader_without_batches_ends_at_once(rows):
    loader = bm.Loader(numbers(rows), 4, drop_last=True)
    assert (len(loader), list(loader), list(loader.repeat())) == (0, [], [])


def test_batch_at_matches_the_pass_and_uses_nothing_up():
    loader = bm.Loader(numbers(50), 8, shuffle=True)
    for epoch in range(2):
        looked_up = [loader.batch_at(step)["x"].tolist() for step in range(len(loader))]
        assert loader.batch_at(-1)["x"].tolist() == looked_up[-1]
        assert read(loader) == looked_up
        assert loader.batch_at(2, epoch=epoch)["x"].tolist() == looked_up[2]


@pytest.mark.parametrize("step", [3, -4])
def test_batch_at_refuses_a_step_outside_the_epoch(step):
    with pytest.raises(IndexError, match="3 batches"):
        bm.Loader(numbers(10), 4).batch_at(step)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"num_threads": 0}, ValueError, "num_threads"),
        ({"read_ahead": -1}, ValueError, "read_ahead"),
        ({"num_threads": 1.5}, TypeError, "num_threads"),
        ({"rank": 2, "world_size": 2}, ValueError, "rank"),
        ({"rank": 1}, ValueError, "rank"),
        ({"world_size": 2}, ValueError, "needs a rank"),
        ({"world_size": 0}, ValueError, "world_size"),
    ],
)
def test_bad_arguments_are_refused_when_the_loader_is_built(options, error, message):
    with pytest.raises(error, match=message):
        bm.Loader(numbers(10), 4, **options)


@pytest.mark.parametrize("method", ["filter", "batch", "shuffle"])
def test_row_operations_on_a_loader_point_to_rows(method):
    with pytest.raises(TypeError, match=rf"rows\(\)\.{method}"):
        getattr(bm.Loader(numbers(10), 4), method)(2)


def test_batches_outlive_later_epochs_and_the_loader():
    loader = bm.Loader(numbers(64), 4)
    kept = list(loader)
    for batch in loader.repeat(3):
        batch["x"][:] = -1
    del loader
    assert flat(read(kept)) == list(range(64))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_used_loader_can_be_copied_and_the_copy_goes_its_own_way(duplicate):
    loader = bm.Loader(numbers(40), 4, shuffle=True)
    read(loader)
    twin = duplicate(loader)
    assert [read(twin), read(twin)] == [read(loader), read(loader)]


def test_a_forked_child_reads_anew_and_cannot_use_an_inherited_iterator():
    loader = bm.Loader(numbers(400), 4, shuffle=True)
    inherited = iter(loader)
    first = [next(inherited)]
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def child():
        with pytest.raises(RuntimeError, match="fork"):
            next(inherited)
        loader.set_epoch(0)
        results.put(read(loader))

    process = context.Process(target=child, daemon=True)
    process.start()
    process.join(30)
    assert process.exitcode == 0
    assert results.get() == read(first) + read(inherited)


def test_a_pass_over_a_closed_source_raises():
    source = numbers(10)
    loader = bm.Loader(source, 4)
    read(loader)
    source.close()
    with pytest.raises(ValueError, match="closed"):
        read(loader)


def test_pools_give_keys_with_their_batches():
    pools = bm.Pools({"a": numbers(4), "b": bm.Arrays({"x": np.arange(10, 13)})})
    loader = bm.Loader(pools, {"a": 2, "b": 3})
    items = [(key, batch["x"].tolist()) for key, batch in loader]
    assert items == [("a", [0, 1]), ("b", [10, 11, 12]), ("a", [2, 3])]
    assert loader.batch_at(1)[0] == "b"
