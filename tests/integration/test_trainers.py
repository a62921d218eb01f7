"""Each program trains for three epochs of four batches, and then again from checkpoints."""

import pytest

from support.launch import launch, reports

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Each rank's report. A program runs once, for all the tests of it."""
    runs = {}

    def run(trainer, ranks):
        if (trainer, ranks) not in runs:
            folder = tmp_path_factory.mktemp(trainer)
            launch(f"fit_{trainer}.py", folder, ranks=ranks if ranks > 1 else None)
            runs[trainer, ranks] = reports(folder)
            assert len(runs[trainer, ranks]) == ranks
        return runs[trainer, ranks]

    return run


every_trainer = pytest.mark.parametrize(
    ("trainer", "ranks"),
    [("lightning", 1), ("lightning", 2), ("accelerate", 2), ("transformers", 2)],
)


@every_trainer
def test_each_epoch_has_each_row_once_in_a_new_order(fitted, trainer, ranks):
    epochs = [[], [], []]
    for rank in fitted(trainer, ranks):
        assert rank["whole"]["length"] == 4
        assert [epoch for epoch, _ in rank["whole"]["steps"]] == [0] * 4 + [1] * 4 + [2] * 4
        for epoch, rows in rank["whole"]["steps"]:
            epochs[epoch] += rows
    assert [sorted(rows) for rows in epochs] == [list(range(14 * ranks))] * 3
    assert len(set(map(tuple, epochs))) == 3


@every_trainer
def test_checkpoints_resume_to_the_same_batches_and_weights(fitted, trainer, ranks):
    for rank in fitted(trainer, ranks):
        whole = rank["whole"]
        assert {run["from"] % 4 == 0 for run in rank["resumed"].values()} == {True, False}
        for name, run in rank["resumed"].items():
            assert run["steps"] == whole["steps"][run["from"] :], name
            assert (run["length"], run["weight"]) == (4, whole["weight"]), name


@pytest.mark.parametrize("ranks", [1, 2])
def test_lightning_validates_on_each_row_once(fitted, ranks):
    runs = [rank["whole"] for rank in fitted("lightning", ranks)]
    _sanity_check, *passes = zip(*(run["validations"] for run in runs), strict=True)
    rows = [sorted(row for share in shares for row in share) for shares in passes]
    assert rows == [list(range(14))] * 6
    assert [run["mean_row"] for run in runs] == [pytest.approx(6.5)] * ranks


@pytest.mark.parametrize("ranks", [1, 2])
def test_lightning_resumes_with_another_batch_size_and_a_mix_at_an_epochs_end(fitted, ranks):
    epochs, mixed = [[], [], []], []
    for rank in fitted("lightning", ranks):
        for epoch, rows in rank["whole"]["steps"][:6] + rank["smaller"]["steps"]:
            epochs[epoch] += rows
        mixed += [row for _, rows in rank["mixed"] for row in rows]
    assert [sorted(rows) for rows in epochs] == [list(range(14 * ranks))] * 3
    assert sorted(map(mixed.count, range(14 * ranks))) == [1, 1] + [2] * (14 * ranks - 2)


def test_a_loader_that_accelerate_would_shard_again_raises_on_every_rank(fitted):
    for rank in fitted("accelerate", 2):
        assert len(rank["refusals"]) == 3
        assert all("divide them again" in refusal for refusal in rank["refusals"])


def test_tensor_parallel_ranks_share_batches_and_sharded_ones_divide_them(tmp_path):
    launch("fit_sharded.py", tmp_path, ranks=4)
    a, b, c, d = reports(tmp_path)
    assert a["rows"] == b["rows"] and c["rows"] == d["rows"]
    assert sorted(a["rows"] + c["rows"]) == list(range(32))
    for rank in (a, b, c, d):
        assert rank["weight"] == pytest.approx(rank["on_one_process"], abs=1e-5)


def test_fabric_launches_ranks_that_divide_the_rows_and_the_cores(tmp_path):
    launch("fit_fabric.py", tmp_path)
    first, second = reports(tmp_path)
    assert sorted(first["rows"] + second["rows"]) == list(range(28))
    assert first["resumed"] == first["rows"][8:] and first["weight"] == second["weight"]
    assert first["threads"] == second["threads"] == 4


@pytest.mark.slow
def test_ray_train_resumes_from_its_checkpoint_after_a_failure(tmp_path):
    launch("fit_ray.py", tmp_path)
    before, after = (reports(tmp_path / attempt) for attempt in ("first", "resumed"))
    assert [len(rank["rows"]) for rank in before] == [8, 8]
    assert sorted(row for rank in before + after for row in rank["rows"]) == list(range(28))
    assert [rank["threads"] for rank in after] == [4, 4]


def test_jax_builds_global_arrays_on_two_processes_and_resumes(tmp_path):
    launch("fit_jax.py", tmp_path, ranks=2)
    first, second = reports(tmp_path)
    assert first == second and first["shapes"] == [[8, 1]]
    assert sorted(first["rows"][:32]) == sorted(first["rows"][32:]) == list(range(32))
    assert first["resumed"] == first["rows"][24:] and first["weights"][0] == first["weights"][1]


def test_transformers_resumes_without_reading_skipped_rows(fitted):
    for rank in fitted("transformers", 2):
        for run in rank["resumed"].values():
            assert run["rows_read"] == sum(len(rows) for _, rows in run["steps"])


def test_transformers_evaluates_a_source_on_each_row_once(fitted):
    for rank in fitted("transformers", 2):
        assert rank["whole"]["evaluated"] == list(range(13))
