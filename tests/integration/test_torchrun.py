import re
from collections import Counter

import h5py
import numpy as np
import pytest

import batchmill as bm
from support.launch import TESTS, launch, reports

pytestmark = pytest.mark.integration

ROWS = {"large": 61, "middling": 25, "small": 9, "single": 1}


def write_pools(folder):
    rng = np.random.default_rng(0)
    for width, (key, rows) in enumerate(ROWS.items(), start=1):
        x, y = rng.random((rows, 3), np.float32), rng.random((rows, width), np.float32)
        np.savez(folder / f"{key}.npz", x=x, y=y)
    return folder


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """Each rank's report of a whole training run, by the number of ranks."""
    runs = {}

    def run(ranks):
        if ranks not in runs:
            folder = write_pools(tmp_path_factory.mktemp("pools"))
            launch("train_pools.py", folder, ranks=ranks)
            runs[ranks] = reports(folder)
        return runs[ranks]

    return run


@pytest.mark.parametrize("ranks", [2, 3])
def test_ddp_over_uneven_pools_ends_and_the_ranks_rows_are_the_epoch(unbroken, ranks):
    first, *others = found = unbroken(ranks)
    assert len(found) == ranks
    assert len(first["steps"]) == 3 * first["length"]
    for other in others:
        assert [step[:2] for step in other["steps"]] == [step[:2] for step in first["steps"]]
        assert other["weights"] == first["weights"]

    seen = {}
    for epoch, key, rows in (step for rank in found for step in rank["steps"]):
        assert rows
        seen.setdefault((epoch, key), []).extend(rows)
    assert len(seen) == 3 * len(ROWS)
    for (_, key), rows in seen.items():
        assert set(rows) == set(range(ROWS[key]))
        last_step = ROWS[key] % (4 * ranks)  # Rows repeat only to give each rank one there.
        assert len(rows) <= ROWS[key] + (max(0, ranks - last_step) if last_step else 0)
    assert len({tuple(seen[epoch, "large"]) for epoch in range(3)}) == 3


def test_training_killed_mid_epoch_resumes_to_the_same_weights(unbroken, tmp_path):
    expected = unbroken(2)
    assert expected[0]["length"] < 20 < 2 * expected[0]["length"]
    assert "SIGKILL" in launch("train_pools.py", write_pools(tmp_path), 23, ranks=2, fails=True)
    launch("train_pools.py", tmp_path, ranks=2)
    for resumed, whole in zip(reports(tmp_path), expected, strict=True):
        assert resumed["steps"] == whole["steps"][20:]
        assert resumed["weights"] == whole["weights"]


def test_an_epoch_on_two_ranks_then_three_then_one_has_each_row_once(tmp_path):
    rows = np.arange(4001)
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        file["plain"] = rows
        file.create_dataset("gzip", data=rows, chunks=(8,), compression="gzip")

    seen = {}
    for ranks, batch_size, steps in [(2, 16, 41), (3, 7, 53), (1, 32, 1000)]:
        launch("read_a_stint.py", tmp_path, batch_size, steps, ranks=ranks)
        found = reports(tmp_path)
        assert [rank["states"] for rank in found] == [found[0]["states"]] * ranks
        for name, share in (item for rank in found for item in rank["rows"].items()):
            assert share
            seen.setdefault(name, []).extend(share)
    assert len(seen) == 4
    for name, delivered in seen.items():
        assert sorted(delivered) == rows.tolist(), name


def test_ranks_that_open_the_same_files_share_the_indexing(tmp_path):
    names = [f"{number:02}.tfrecord" for number in range(64)]
    for number, name in enumerate(names):
        with bm.TFRecordWriter(tmp_path / name) as writer:
            writer.write_batch({"row": np.arange(200) + 200 * number})
    launch("open_together.py", tmp_path, ranks=3)
    found = reports(tmp_path)
    assert Counter(name for rank in found for name in rank["scanned"]) == Counter(names)
    assert [bool(rank["scanned"]) for rank in found] == [True] * 3
    assert all(rank["rows"] == list(range(64 * 200)) for rank in found)


def test_ranks_that_see_different_data_get_an_error_before_any_step(tmp_path):
    output = launch("disagree.py", tmp_path, ranks=2, fails=True)
    assert "ValueError: the ranks see different data in the loader built at disagree.py" in output
    assert not re.search("^took a step", output, re.MULTILINE)


@pytest.mark.parametrize(("ranks", "steps"), [(None, 172), (2, 88)])
def test_the_pools_example_learns(tmp_path, ranks, steps):
    output = launch(TESTS.parent / "examples" / "pools.py", tmp_path, ranks=ranks)
    explained = re.search(rf"epoch 4: {steps} steps, variance explained (\S+)", output)
    assert explained and float(explained[1]) > 0.9, output


def test_ranks_whose_samplers_give_other_rows_say_so(tmp_path):
    output = launch("sample_apart.py", tmp_path, ranks=2, fails=True)
    assert output.count("epoch 0 had 2 steps") == 2
    assert re.search("ranks see different data.*the sampler's rows .* in epoch 1", output)


def test_the_language_model_is_killed_and_goes_on_with_more_ranks(tmp_path):
    def losses(*args, **options):
        output = launch(
            TESTS.parent / "examples/language_model.py", tmp_path, ".", *args, **options
        )
        return {
            int(step): float(loss) for step, loss in re.findall(r"step (\d+): loss (.*)", output)
        }

    before, after = losses("--die-at=35", ranks=2, fails=True), losses(ranks=3)
    assert list(before) == [10, 20, 30] and min(after) == 40
    assert after[max(after)] < after[40] < before[10] and after[max(after)] < 1
