import gc
import multiprocessing
import subprocess
import sys
import threading
import traceback

import numpy as np
import pytest

import batchmill as bm
from batchmill.streams.crew import Crew
from support.passes import PATIENCE, Watched, stream_threads

THREADED = {
    "prefetch": lambda stream: stream.prefetch(2),
    "autotune": lambda stream: stream.prefetch(bm.AUTOTUNE),
    "map": lambda stream: stream.map(lambda x: x, num_threads=3),
    "all": lambda stream: stream.prefetch(1).map(lambda x: x, num_threads=2).repeat(1).prefetch(),
}
threaded = pytest.mark.parametrize("chain", THREADED.values(), ids=THREADED)


@threaded
def test_many_items_keep_their_order(chain):
    assert list(chain(bm.Stream(range(5000)))) == list(range(5000))


@pytest.mark.parametrize("depth", [1, 4])
def test_prefetch_makes_just_its_depth_of_items_while_the_consumer_is_busy(depth):
    source = Watched()
    iterator = iter(bm.Stream(source).prefetch(depth))
    for taken in range(1, 4):
        next(iterator)
        assert source.reaches(taken + depth)
    iterator.close()
    assert source.made == 3 + depth


def make_consumer_wait(monkeypatch, source):
    """Gives an iterator whose consumer has had to wait for each of its first four items."""
    waits, wait_for = threading.Semaphore(0), Crew.wait_for

    def after_waits(number):
        if number < 4:
            assert waits.acquire(timeout=PATIENCE)
        return number

    monkeypatch.setattr(Crew, "wait_for", lambda *args: waits.release() or wait_for(*args))
    numbered = bm.from_generator(enumerate, (source,))
    iterator = iter(numbered.map(lambda pair: (after_waits(pair[0]), pair[1])).prefetch())
    assert [next(iterator)[0] for _ in range(4)] == [0, 1, 2, 3]
    return iterator


def test_autotune_deepens_each_time_the_consumer_waits(monkeypatch):
    source = Watched()
    iterator = make_consumer_wait(monkeypatch, source)
    assert source.reaches(4 + 16)
    iterator.close()
    assert source.made == 4 + 16


@pytest.mark.parametrize(("megabytes", "held"), [(80, 3), (1000, 1)])
def test_autotune_keeps_to_its_memory_budget(monkeypatch, megabytes, held):
    source = Watched(lambda _: {"x": np.broadcast_to(np.uint8(0), megabytes << 20)})
    iterator = make_consumer_wait(monkeypatch, source)
    assert source.reaches(4 + held)
    iterator.close()
    assert source.made == 4 + held


@threaded
@pytest.mark.parametrize("error", [KeyError("lost"), SystemExit(3)])
def test_an_error_comes_after_the_earlier_items_with_its_traceback(chain, error):
    def failing_generator():
        yield from range(3)
        raise error

    received = []
    with pytest.raises(type(error)) as caught:
        received.extend(chain(bm.from_generator(failing_generator)))
    assert received == [0, 1, 2]
    assert "failing_generator" in "".join(traceback.format_tb(caught.tb))
    assert not stream_threads()


@threaded
def test_leaving_a_loop_stops_the_threads_and_closes_the_generator(chain):
    source = Watched()
    gc.disable()
    try:
        for _ in chain(bm.Stream(source)):
            assert stream_threads()
            break
        assert source.closed.wait(PATIENCE)
    finally:
        gc.enable()
    for thread in stream_threads():
        thread.join(PATIENCE)
    assert not stream_threads()


@threaded
def test_a_stuck_generator_holds_back_neither_earlier_items_nor_the_loops_end(chain):
    release, closed = threading.Event(), threading.Event()

    def stuck():
        try:
            yield 0
            assert release.wait(PATIENCE)
            yield 1
        finally:
            closed.set()

    assert next(iter(chain(bm.from_generator(stuck)))) == 0
    release.set()
    assert closed.wait(PATIENCE)
    for thread in stream_threads():
        thread.join(PATIENCE)


@threaded
def test_an_iterator_inherited_by_a_fork_raises_instead_of_hanging(chain):
    stream = chain(bm.Stream(range(10_000)))
    inherited = iter(stream)
    next(inherited)

    def child():
        with pytest.raises(RuntimeError, match="fork"):
            list(inherited)
        assert len(list(stream)) == 10_000

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(PATIENCE)
    assert process.exitcode == 0
    assert list(inherited) == list(range(1, 10_000))


LIVE_AT_EXIT = """
import itertools, torch, batchmill as bm
square = torch.ones(300, 300)
stream = bm.from_generator(itertools.count).map(lambda _: (square @ square).sum(), num_threads=2)
iterator = iter(stream.prefetch().cache("cache").prefetch(10_000))
next(iterator)
"""


def test_the_interpreter_exits_quietly_and_leaves_no_cache_while_threads_work(tmp_path):
    command = [sys.executable, "-c", LIVE_AT_EXIT]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")
    assert list(tmp_path.iterdir()) == []
