import itertools
import os

import numpy as np
import pytest
import torch

import batchmill as bm
from support import cached_items
from support.cached_items import spelled_out
from support.passes import flat, numbers, read


@pytest.fixture(params=["memory", "file"])
def place(request, tmp_path):
    return None if request.param == "memory" else tmp_path / "cache"


def counted(stream, calls):
    return stream.map(lambda item: calls.append(1) or item)


def test_upstream_runs_once(place):
    calls = []
    stream = counted(bm.Stream(range(5)), calls).map(lambda x: x**2).cache(place)
    assert list(stream) == list(stream) == [0, 1, 4, 9, 16]
    assert len(calls) == 5


def test_every_kind_of_item_comes_back_as_it_was(place):
    stream = bm.Stream(iter(cached_items.items())).cache(place, key=1)
    list(stream)
    assert spelled_out(list(stream)) == spelled_out(cached_items.items())


def test_an_empty_stream_is_cached(place):
    stream = bm.Stream(iter([])).cache(place)
    assert list(stream) == list(stream) == []


def test_changing_a_delivered_batch_does_not_change_later_epochs(place):
    ragged = bm.Ragged(np.zeros(2), np.array([0, 2]))
    item = {"array": np.zeros(2), "tensor": torch.zeros(2), "ragged": ragged, "list": [0]}
    stream = bm.Stream([item]).cache(place)
    for batch in stream.repeat(3):
        assert len(batch) == 4
        for column in (batch["array"], batch["tensor"], batch["ragged"].values, batch.pop("list")):
            assert column[0] == 0
            column[0] = 1


def test_a_generator_that_reuses_its_buffer_is_cached_item_by_item(place):
    def reusing():
        buffer = np.zeros(1)
        for buffer[0] in range(3):
            yield buffer

    stream = bm.from_generator(reusing).cache(place).map(np.sum)
    assert list(stream) == list(stream) == [0, 1, 2]


def test_an_unfinished_pass_leaves_no_cache(place, tmp_path):
    calls = []
    stream = counted(bm.Stream(range(5)), calls).cache(place)
    assert list(stream.take(2)) == [0, 1]
    assert list(tmp_path.iterdir()) == []
    assert list(stream) == list(stream) == [0, 1, 2, 3, 4]
    assert len(calls) == 7


def test_a_pass_that_fails_leaves_no_cache(place, tmp_path):
    stream = bm.Stream([1, 0]).map(lambda x: 1 / x).cache(place)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            list(stream)
    assert list(tmp_path.iterdir()) == []


def test_a_trainer_that_stops_after_len_batches_completes_the_cache(place):
    calls = []
    stream = counted(bm.Loader(numbers(10), 4), calls).cache(place)
    assert read(stream, len(stream)) == read(stream, len(stream))
    assert len(calls) == 3


def test_two_passes_may_fill_at_once(place):
    stream = bm.Stream(range(4)).cache(place)
    assert list(zip(stream, stream, strict=True)) == [(i, i) for i in range(4)]
    assert list(stream) == [0, 1, 2, 3]


def test_the_rest_of_a_resumed_epoch_is_not_taken_for_the_whole(place):
    earlier, loader = bm.Loader(numbers(6), 2), bm.Loader(numbers(6), 2)
    read(earlier, 2)
    loader.load_state_dict(earlier.state_dict())
    stream = loader.cache(place)
    assert read(stream) == [[4, 5]]
    assert read(stream) == read(stream) == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize(
    "make", [lambda: bm.Stream(range(9)).shuffle(9), lambda: bm.Loader(numbers(9), 2, shuffle=True)]
)
def test_caching_after_a_shuffle_needs_another_or_a_choice(make, place):
    with pytest.raises(ValueError, match="one order in every epoch.*frozen=True"):
        list(make().map(str).cache(place))
    frozen = make().map(str).cache(place, frozen=True)
    assert list(frozen) == list(frozen)
    assert list(again := make().map(str).cache(place).shuffle(9)) != list(again)


@pytest.mark.parametrize(
    "make",
    [
        lambda: bm.Loader(bm.Mix({0: numbers(9), 1: numbers(9)}, [1, 1], rows=4), 2),
        lambda: bm.Loader(numbers(9), 2, sampler=bm.Weighted(np.ones(9))),
        lambda: bm.Loader(numbers(9), 2, shuffle=True).take(2),
        lambda: bm.Stream(range(3)).map(lambda item, rng: rng.random(), seed=0),
    ],
)
def test_what_is_drawn_for_each_epoch_is_not_frozen_unasked(make):
    with pytest.raises(ValueError, match="each epoch differs.*frozen=True"):
        make().cache()


def test_another_function_closure_argument_or_iterable_rebuilds_the_file(tmp_path):
    def times(factor):
        return lambda item: item * factor

    streams = {
        (2, 4): bm.Stream([1, 2]).map(times(2)),
        (3, 6): bm.Stream([1, 2]).map(times(3)),
        (21,): bm.Stream([7]).map(times(3)),
        (8,): bm.Stream([7]).map(lambda item: item + 1),
        (0, 1): bm.from_generator(range, [2]),
        (0,): bm.from_generator(range, [1]),
    }
    assert [tuple(stream.cache(tmp_path / "c")) for stream in streams.values()] == list(streams)
    with pytest.raises(ValueError, match="no telling.*key="):
        list(bm.Stream(n for n in range(2)).cache(tmp_path / "c"))


def test_a_shuffle_after_the_cache_changes_each_epoch(place):
    stream = bm.Loader(numbers(40), 2).cache(place).shuffle(20)
    assert len({tuple(flat(read(stream))) for _ in range(3)}) == 3


def test_another_key_rebuilds_the_file(tmp_path):
    def cached(function, key):
        return list(bm.Stream([2]).map(function).cache(tmp_path / "cache", key=key))

    assert cached(str, {"size": 1}) == ["2"]
    assert cached(float, {"size": 1}) == ["2"]
    assert cached(hex, {"size": 2}) == ["0x2"]
    assert cached(bin, None) == ["0b10"]


def test_other_data_or_other_stages_rebuild_the_file(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(4))

    def loader(batch_size=2):
        return bm.Loader(bm.Arrays({"x": tmp_path / "x.npy"}), batch_size)

    path = tmp_path / "cache"
    assert read(loader().take(1).cache(path)) == [[0, 1]]
    assert read(loader().cache(path)) == [[0, 1], [2, 3]]
    assert read(loader().map(lambda b: {"x": b["x"] + 1}).cache(path)) == [[1, 2], [3, 4]]
    assert read(loader(4).cache(path)) == [[0, 1, 2, 3]]
    np.save(tmp_path / "new.npy", -np.arange(4))
    before = (tmp_path / "x.npy").stat()
    (tmp_path / "x.npy").write_bytes((tmp_path / "new.npy").read_bytes())
    os.utime(tmp_path / "x.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(loader(4).cache(path)) == [[0, -1, -2, -3]]


def test_ranks_that_fill_in_different_epochs_still_share_the_rows_out(tmp_path):
    shares = []
    for _, rank in itertools.product(range(2), range(2)):
        loader = bm.Loader(numbers(40), 4, shuffle=True, rank=rank, world_size=2)
        loader.set_epoch(rank)
        shares.append(flat(read(loader.cache(tmp_path / "cache", frozen=True))))
    assert shares[:2] == shares[2:]
    assert sorted(shares[0] + shares[1]) == list(range(40))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache.rank0of2", "cache.rank1of2"]


def test_no_rank_replays_anothers_share_of_a_plain_iterable(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in range(2):
        monkeypatch.setenv("RANK", str(rank))
        assert list(bm.Stream([rank]).cache(tmp_path / "cache")) == [rank]
