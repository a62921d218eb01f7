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


def test_where_lightning_skips_an_epoch_number_epochs_are_whole_and_new(fitted):
    (rank,) = fitted("lightning", 1)
    assert len(rank["renumbered"]) == 2
    for run in rank["renumbered"].values():
        epochs = [[], [], []]
        for epoch, rows in rank["whole"]["steps"][: run["from"]] + run["steps"]:
            epochs[epoch] += rows
        assert [sorted(rows) for rows in epochs] == [list(range(14))] * 3
        assert len(set(map(tuple, epochs))) == 3


def test_transformers_resumes_without_reading_skipped_rows(fitted):
    for rank in fitted("transformers", 2):
        for run in rank["resumed"].values():
            assert run["rows_read"] == sum(len(rows) for _, rows in run["steps"])


def test_transformers_evaluates_a_source_on_each_row_once(fitted):
    for rank in fitted("transformers", 2):
        assert rank["whole"]["evaluated"] == list(range(13))
