import pickle
import subprocess
import sys

import numpy as np
import pytest

import batchmill as bm
from support.passes import Watched, numbers


def test_from_generator_calls_its_function_for_each_pass_and_not_before():
    calls = []

    def count(start, stop):
        calls.append(start)
        return iter(range(start, stop))

    stream = bm.from_generator(count, args=(2, 5))
    iter(stream)
    assert calls == []
    assert (list(stream), list(stream), calls) == ([2, 3, 4], [2, 3, 4], [2, 2])


def test_a_second_pass_over_a_used_up_iterator_is_an_error_and_not_empty():
    stream = bm.Stream(number for number in range(3))
    assert list(stream) == [0, 1, 2]
    with pytest.raises(RuntimeError, match="from_generator"):
        list(stream)


def test_a_used_up_iterator_can_be_replayed_from_a_cache():
    assert list(bm.Stream(iter([1, 2])).cache().repeat(2)) == [1, 2, 1, 2]


def test_methods_leave_their_stream_unchanged():
    stream = bm.Stream([1, 2, 3])
    assert list(stream.map(str).take(2)) == ["1", "2"]
    assert list(stream) == [1, 2, 3]


def test_take_reads_no_more_than_it_gives_and_closes_the_generator():
    source = Watched()
    assert list(bm.Stream(source).take(3)) == [0, 1, 2]
    assert source.made == 3
    assert source.closed.is_set()


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        (lambda s: s.take(0), []),
        (lambda s: s.take(9), [0, 1, 2]),
        (lambda s: s.take(-1), [0, 1, 2]),
        (lambda s: s.repeat(0), []),
        (lambda s: s.repeat(2), [0, 1, 2, 0, 1, 2]),
        (lambda s: s.repeat().take(4), [0, 1, 2, 0]),
        (lambda s: s.repeat(-1).prefetch().take(4), [0, 1, 2, 0]),
        (lambda s: s.take(0).repeat(), []),
        (lambda s: s.batch(2).map(sum), [1, 2]),
        (lambda s: s.batch(2, drop_remainder=True).map(sum), [1]),
        (lambda s: s.repeat().batch(2).map(sum).take(3), [1, 2, 3]),
        (lambda s: s.shuffle(1).cache(frozen=True), [0, 1, 2]),
    ],
)
def test_len_is_the_number_of_items(chain, expected):
    stream = chain(bm.Stream(range(3)))
    assert (list(stream), len(stream)) == (expected, len(expected))


@pytest.mark.parametrize(
    "stream",
    [bm.Stream([1]).repeat(), bm.Stream([1]).filter(bool), bm.from_generator(range, (1,)).take(1)],
)
def test_a_stream_without_a_known_end_has_no_len(stream):
    with pytest.raises(TypeError, match="length"):
        len(stream)
    assert stream


def test_repeating_nothing_for_ever_ends():
    assert list(bm.Stream(range(3)).filter(lambda x: x > 5).repeat()) == []


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda s: bm.Stream(lambda: [1]), TypeError, "from_generator"),
        (lambda s: bm.from_generator(x for x in [1]), TypeError, "function itself"),
        (lambda s: bm.from_generator(open, args="a.txt"), TypeError, r"args=\('a.txt',\)"),
        (lambda s: s.map(3), TypeError, "function"),
        (lambda s: s.map(str, num_threads=0), ValueError, "num_threads"),
        (lambda s: s.filter(None), TypeError, "function"),
        (lambda s: s.prefetch(0), ValueError, "at least 1"),
        (lambda s: s.take(-2), ValueError, "at least 0"),
        (lambda s: s.repeat(1.5), TypeError, "integer"),
        (lambda s: s.batch(0), ValueError, "batch_size"),
        (lambda s: s.shuffle(0), ValueError, "buffer_size"),
        (lambda s: s.rows(["x"]), TypeError, "column names"),
        (lambda s: s.repeat().map(str).cache(), ValueError, r"cache\(\).repeat\(\)"),
    ],
)
def test_bad_arguments_are_refused_before_any_pass(build, error, message):
    with pytest.raises(error, match=message):
        build(bm.Stream([1]))


def test_a_stream_over_a_loader_can_be_pickled_with_its_state():
    stream = pickle.loads(pickle.dumps(bm.Loader(numbers(6), 2).map(len).prefetch()))
    assert next(iter(stream)) == 1
    assert stream.state_dict()["progress"] == [[1, 2, 1]]


def test_as_numpy_iterator_converts_tensors_inside_nests():
    import torch

    ragged = bm.Ragged(torch.arange(3), torch.tensor([0, 1, 3]))
    item = ({"x": torch.ones(2, requires_grad=True), "ids": ragged}, "text")
    batch, text = next(bm.Stream([item]).as_numpy_iterator())
    assert isinstance(batch["x"], np.ndarray)
    assert isinstance(batch["ids"].offsets, np.ndarray)
    assert (batch["ids"].tolist(), text) == ([[0], [1, 2]], "text")


def test_streams_do_not_import_torch(tmp_path):
    code = (
        "import sys, batchmill as bm;"
        "list(bm.Stream(range(9)).batch(2).cache('c').rows().prefetch().as_numpy_iterator());"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, timeout=60)
