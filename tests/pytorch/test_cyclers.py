import gc
import random
import weakref
from collections import Counter
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import batchmill as bm
from batchmill.torch import Loader, LongCycler, ShortCycler, cycle

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*fork.*:DeprecationWarning"
)


@pytest.fixture
def openretina():
    return pytest.importorskip("openretina.data_io.cyclers", reason="`make test` installs it")


def shuffling_loaders(seed):
    rng = random.Random(seed)
    keys = rng.sample("abcdefg", rng.randint(1, 6))
    return {k: DataLoader(range(rng.randint(1, 20)), rng.randint(1, 4), shuffle=True) for k in keys}


def three_epochs(cycler, seed):
    random.seed(seed)
    torch.manual_seed(seed)
    return [[(key, batch.tolist()) for key, batch in cycler] for _ in range(3)]


def in_workers(cycler, workers, **options):
    return DataLoader(cycler, batch_size=None, num_workers=workers, timeout=60, **options)


def numbers(rows, **options):
    return Loader(bm.Arrays({"x": np.arange(rows)}), 1, **options)


def rows_by_key(items):
    rows = {}
    for key, batch in items:
        rows.setdefault(key, []).append(batch["x"].item())
    return rows


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_long_cycler_gives_openretinas_sequence(openretina, seed, shuffle):
    loaders = shuffling_loaders(seed)
    ours, theirs = LongCycler(loaders, shuffle), openretina.LongCycler(loaders, shuffle)
    assert three_epochs(ours, seed) == three_epochs(theirs, seed)
    assert (len(ours), ours.max_batches) == (len(theirs), theirs.max_batches)
    assert (ours.loaders, ours.shuffle) == (loaders, shuffle)


@pytest.mark.parametrize("seed", range(10))
def test_short_cycler_gives_openretinas_sequence_and_has_a_length(openretina, seed):
    loaders = shuffling_loaders(seed)
    epochs = three_epochs(ShortCycler(loaders), seed)
    assert epochs == three_epochs(openretina.ShortCycler(loaders), seed)
    assert len(ShortCycler(loaders)) == len(epochs[0])


@pytest.mark.parametrize("workers", [2, 3])
def test_short_cycler_divides_keys_among_workers_as_openretinas_does(openretina, workers):
    loaders = {"d": [1, 2, 3], "a": [4], "c": [], "b": [5, 6]}
    ours = list(in_workers(ShortCycler(loaders), workers))
    assert ours == list(in_workers(openretina.ShortCycler(loaders), workers))
    assert sorted(batch for _, batch in ours) == [1, 2, 3, 4, 5, 6]


def test_short_cycler_refuses_more_workers_than_keys(monkeypatch):
    info = torch.utils.data._utils.worker.WorkerInfo(id=0, num_workers=3, seed=0, dataset=None)
    monkeypatch.setattr("batchmill.torch.cyclers.get_worker_info", lambda: info)
    with pytest.raises(ValueError, match="3 DataLoader workers cannot divide 2 loaders"):
        list(ShortCycler({"a": [1], "b": [2]}))


@pytest.mark.parametrize("workers", [2, 4])
def test_long_cycler_doubles_no_batch_under_workers(workers):
    loaders = {key: DataLoader(range(n), shuffle=True) for key, n in [("a", 6), ("b", 3), ("c", 2)]}
    cycler = LongCycler(loaders)
    counts = Counter((key, batch.item()) for key, batch in in_workers(cycler, workers))
    assert counts == {(k, i): 6 // len(v) for k, v in loaders.items() for i in range(len(v))}
    assert counts.total() == len(cycler)


@pytest.mark.parametrize("persistent", [False, True])
def test_long_cycler_over_our_loaders_keeps_their_epochs_under_workers(persistent):
    def cycler():
        return LongCycler({rows: numbers(rows, shuffle=True) for rows in (1, 5, 8, 21)})

    alone, divided = cycler(), in_workers(cycler(), 3, persistent_workers=persistent)
    orders = []
    for _ in range(3):
        expected, found = rows_by_key(alone), rows_by_key(divided)
        assert {k: sorted(v) for k, v in found.items()} == {
            k: sorted(v) for k, v in expected.items()
        }
        orders.append(tuple(found[21]))
    assert len(set(orders)) == 3


def test_short_cycler_over_our_loaders_loses_no_batch_under_workers():
    wrapped = DataLoader(numbers(4), batch_size=None)
    cycler = ShortCycler({"a": numbers(5), "b": wrapped, "c": [{"x": torch.tensor(0)}]})
    rows = {key: sorted(rows) for key, rows in rows_by_key(in_workers(cycler, 2)).items()}
    assert rows == {"a": [0, 1, 2, 3, 4], "b": [0, 1, 2, 3], "c": [0]}


def test_max_batches_follows_the_loaders_until_it_is_set():
    cycler = LongCycler({"a": [1], "b": [2]}, shuffle=False)
    cycler.loaders["a"].append(3)
    assert len(cycler) == len(list(cycler)) == 4
    cycler.max_batches = 1
    assert list(cycler) == [("a", 1), ("b", 2)]


def test_long_cycler_refuses_an_empty_loader():
    with pytest.raises(ValueError, match="loader 'b' is empty"):
        LongCycler({"a": [1], "b": DataLoader(range(3), batch_size=4, drop_last=True)})
    with pytest.raises(ValueError, match="at least one loader"):
        LongCycler({})


def test_cycle_gives_openretinas_sequence(openretina):
    ours, theirs = (f(numbers(5, shuffle=True)) for f in (cycle, openretina.cycle))
    assert list(islice(ours, 17)) == list(islice(theirs, 17))


def test_cycle_keeps_no_copies():
    batches = cycle(DataLoader(range(3)))
    first = weakref.ref(next(batches))
    next(batches)
    gc.collect()
    assert first() is None


@pytest.mark.parametrize("iterable", [[], iter([1, 2])])
def test_cycle_raises_when_nothing_more_comes(iterable):
    with pytest.raises(ValueError, match="empty, or can be read only once"):
        list(cycle(iterable))


def test_cycle_goes_on_from_a_state_saved_at_an_epochs_end():
    loader, resumed = numbers(2), numbers(2)
    list(islice(loader, 2))
    resumed.load_state_dict(loader.state_dict())
    assert next(cycle(resumed))["x"].item() == 0
