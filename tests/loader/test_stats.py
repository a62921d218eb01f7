import json
import time

import pytest

import batchmill as bm
from batchmill.loader.stats import Stats
from support.passes import numbers, read


def test_stats_count_the_batches_of_all_passes_and_not_those_read_ahead():
    loader = bm.Loader(numbers(100), 10, num_threads=2)
    assert str(loader.stats()) == "The loader has delivered no batch so far."
    read(loader)
    read(loader)
    read(loader, 3)
    live = iter(loader)
    next(live)
    stats = json.loads(json.dumps(loader.stats()))
    assert [stats[key] for key in ("batches", "rows", "bytes", "threads")] == [24, 240, 1920, 2]
    assert 0 < stats["wait_seconds"] + stats["handover_seconds"] <= stats["elapsed_seconds"]
    assert 0 < stats["first_batch_seconds"] < stats["elapsed_seconds"]
    assert "24 batches, 240 rows" in str(loader.stats())


def test_the_callers_own_map_is_named_when_it_takes_the_time():
    loader = bm.Loader(numbers(100), 10)
    list(loader.map(lambda batch: time.sleep(0.01)))
    assert loader.stats()["map_seconds"] >= 0.1
    assert "Your own map() ran for 80%" in str(report(map_seconds=8))
    assert "map()" not in str(report(map_seconds=1))


def report(slow_paths=(), **figures):
    totals = {"batches": 10, "rows": 100, "bytes": 1000, "elapsed_seconds": 10, **figures}
    return Stats.of(totals, 2, slow_paths)


def test_a_caller_that_hardly_waits_is_told_to_look_elsewhere():
    stats = report(wait_seconds=0.1, fill_seconds=15)
    assert not stats["bottleneck"]
    assert "not the bottleneck: it held the caller up for 1% of the time" in str(stats)


def test_a_slow_first_batch_does_not_make_the_loader_the_bottleneck():
    assert not report(wait_seconds=5.1, first_batch_seconds=5)["bottleneck"]


@pytest.mark.parametrize(
    ("figures", "advice"),
    [
        ({"wait_seconds": 6, "fill_seconds": 19}, "reading and parsing: raise num_threads"),
        ({"wait_seconds": 6, "decode_seconds": 17, "fill_seconds": 2}, "decompression"),
        ({"wait_seconds": 6, "decode_seconds": 19, "bytes_decoded": 9000}, "raise shuffle_window"),
        ({"wait_seconds": 6, "fill_seconds": 3}, "raise read_ahead"),
        ({"wait_seconds": 6, "fetch_seconds": 9, "requests": 5}, "storage: add a disk_cache"),
        ({"wait_seconds": 6, "fetch_seconds": 9}, "storage: set shuffle_window"),
        ({"wait_seconds": 6, "fetch_seconds": 99, "decode_seconds": 17}, "decompression"),
        ({"handover_seconds": 6}, "raise batch_size"),
        ({"handover_seconds": 6, "slow_paths": ["a Python parser"]}, "a Python parser"),
    ],
)
def test_a_caller_that_waits_is_told_what_to_change(figures, advice):
    stats = report(**figures)
    assert stats["bottleneck"]
    assert "is the bottleneck: it held the caller up for 60%" in str(stats)
    assert advice in str(stats)
