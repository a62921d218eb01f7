import threading
import traceback

import pytest

import batchmill as bm
from support.passes import PATIENCE, Watched, numbers, stream_threads


def test_calls_overlap_and_a_late_result_keeps_its_place():
    done = [threading.Event() for _ in range(3)]

    def finish_in_reverse(number):
        if number < 2:
            assert done[number + 1].wait(PATIENCE)
        done[number].set()
        return number

    assert list(bm.Stream(range(3)).map(finish_in_reverse, num_threads=3)) == [0, 1, 2]


def test_threads_read_a_bounded_way_ahead():
    source = Watched()
    iterator = iter(bm.Stream(source).map(str, num_threads=3))
    next(iterator)
    assert source.reaches(7)
    iterator.close()
    assert source.made == 7


@pytest.mark.parametrize("threads", [1, 4, bm.AUTOTUNE])
def test_an_error_comes_at_its_item_and_ends_the_pass(threads):
    def invert(number):
        return 1 / (number - 3)

    source, received = Watched(), []
    with pytest.raises(ZeroDivisionError) as caught:
        received.extend(bm.Stream(source).map(invert, num_threads=threads))
    assert len(received) == 3
    assert "invert" in "".join(traceback.format_tb(caught.tb))
    assert source.closed.wait(PATIENCE)
    assert not stream_threads()


@pytest.mark.parametrize("threads", [1, 2])
def test_stop_iteration_from_the_function_does_not_pass_for_the_end(threads):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(bm.Stream(range(3)).map(lambda _: next(iter(())), num_threads=threads))


def test_a_tuple_is_one_argument():
    assert list(bm.Stream([(1, 2)]).map(sum)) == [3]


def draws(stream, seed=7, threads=1):
    return stream.map(lambda _, rng: rng.random(), num_threads=threads, seed=seed)


@pytest.mark.parametrize("make", [lambda: bm.Stream(range(9)), lambda: bm.Loader(numbers(18), 2)])
def test_the_generator_is_fixed_by_seed_epoch_and_step(make):
    stream = draws(make())
    first, second = list(stream), list(stream)
    assert list(draws(make(), threads=4)) == first
    assert len({*first, *second, *draws(make(), seed=8)}) == 27
    assert len(set(draws(make().repeat(2)))) == 18
    stream.set_epoch(1)
    assert list(stream) == second


def test_each_rank_has_its_own_generators():
    ranks = [bm.Loader(numbers(16), 2, rank=rank, world_size=2) for rank in range(2)]
    assert len({value for loader in ranks for value in draws(loader)}) == 8
