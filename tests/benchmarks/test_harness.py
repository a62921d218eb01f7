"""The benchmarks' own guards: what they would report if a reader were wrong or ran away."""

import functools
import sys
import time

import numpy as np
import pytest

import batchmill as bm
from benchmarks import capped
from benchmarks.checksum import Lists, same_rows
from benchmarks.comparison import Comparison, Run
from benchmarks.report import judge, middle_round
from benchmarks.timing import rows_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")

X = np.arange(24, dtype=np.float32).reshape(8, 3)
Y = np.arange(8)


def batches(*groups):
    return [{"x": X[rows], "y": Y[rows]} for rows in groups]


EPOCH = batches([0, 1, 2, 3], [4, 5, 6, 7])


def test_order_and_batching_do_not_matter():
    assert same_rows(rows_of(EPOCH), rows_of(batches([7, 2, 0], [5], [1, 3, 4, 6])))


@pytest.mark.parametrize(
    "other",
    [
        pytest.param(batches([0, 1, 2, 3, 4, 5, 6]), id="lost"),
        pytest.param(batches([0, 1, 2, 3, 4, 5, 6, 6]), id="doubled"),
        pytest.param([{"x": X, "y": Y[::-1]}], id="columns out of step"),
        pytest.param([{"x": X[:, ::-1], "y": Y}], id="values out of place"),
        pytest.param([{"x": X.astype(np.float64), "y": Y}], id="another type"),
        pytest.param([{"x": X}], id="a column missing"),
        pytest.param([("pool", {"x": X, "y": Y})], id="another pool"),
    ],
)
def test_a_wrong_epoch_is_told_apart(other):
    assert not same_rows(rows_of(EPOCH), rows_of(other))


def test_part_of_an_epoch_may_lack_rows_but_not_double_them():
    assert same_rows(rows_of(EPOCH), rows_of(batches([6, 1], [0]), most=1))
    assert not same_rows(rows_of(EPOCH), rows_of(batches([6, 6], [0]), most=1))


def test_lists_are_compared_with_their_boundaries():
    ours = rows_of([{"ids": bm.Ragged(np.array([1, 2, 0]), np.array([0, 2, 3]))}])
    assert same_rows(ours, rows_of([{"ids": Lists(np.array([0, 1, 2]), np.array([0, 1, 3]))}]))
    assert not same_rows(ours, rows_of([{"ids": Lists(np.array([1, 2, 0]), np.array([0, 3, 3]))}]))


@pytest.mark.parametrize(
    ("peer", "verdict"),
    [
        ({"rate": 5, "rows": rows_of(EPOCH)}, "met"),
        ({"rate": 6, "rows": rows_of(EPOCH)}, "missed"),
        ({"rate": 1, "rows": rows_of(EPOCH[:1])}, "other values"),
        ({"error": "stopped"}, "failed"),
        ({"unavailable": "not installed"}, "not run"),
    ],
)
def test_a_target_is_met_only_by_the_ratio_with_equal_rows(peer, verdict):
    ours, theirs = Run(batches, "ours"), Run(batches, "theirs")
    results = {ours.name: {"rate": 10, "rows": rows_of(EPOCH)}, theirs.name: peer}
    assert judge(Comparison("a/b", ours, theirs, at_least=2), results)["verdict"] == verdict


@pytest.mark.parametrize(
    ("target", "rates", "verdict"),
    [
        ({"at_least": 2}, [9, 1, 1.5], "missed"),
        ({"at_least": 2}, [9, 1, 2.5], "met"),
        ({"at_least": 2}, [9, 1], "missed"),
        ({"at_most": 2}, [1, 9], "missed"),
        ({"at_least": 2}, [9, None, 9], "failed"),
    ],
)
def test_the_middle_round_decides_unless_one_failed(target, rates, verdict):
    run = Run(batches)
    figures = [{"error": "stopped"} if rate is None else {"rate": rate} for rate in rates]
    rounds = [judge(Comparison("a/b", run, **target), {run.name: one}) for one in figures]
    assert middle_round(rounds)["verdict"] == verdict


@pytest.mark.integration
@pytest.mark.parametrize(
    ("cap", "error"), [({"seconds": 0.1}, "cap of 0.1 s"), ({"memory": 10**6}, "cap of 1 MB")]
)
def test_a_process_is_stopped_at_its_cap(tmp_path, cap, error):
    figures = capped.run(functools.partial(time.sleep, 60), tmp_path / "log", **cap)
    assert error in figures["error"]
