"""What the Trainer is given besides a plain loader, on one rank."""

import pytest
import torch
import transformers

from batchmill.torch import Loader
from batchmill.transformers import Trainer
from support.passes import numbers

pytestmark = [pytest.mark.integration, pytest.mark.filterwarnings("ignore")]


class Model(torch.nn.Linear):
    def forward(self, x):
        self.seen.append(x.tolist())
        return {"loss": self.weight.sum()}


@pytest.fixture
def fit(tmp_path):
    def run(loader, step=None, collator=None):
        (model := Model(1, 1)).seen = []
        quiet = {"use_cpu": True, "report_to": "none", "disable_tqdm": True}
        arguments = transformers.TrainingArguments(tmp_path, max_steps=14, save_steps=1, **quiet)
        trainer = Trainer(model, arguments, collator, train_dataset=loader)
        trainer.train(resume_from_checkpoint=step and str(tmp_path / f"checkpoint-{step}"))
        return model.seen

    return run


@pytest.mark.parametrize("count", [None, 1, 2])
def test_a_repeated_loader_resumes_past_its_first_epoch(fit, count):
    def make():
        return Loader(numbers(6), 2, shuffle=True).repeat(count)

    whole = fit(make())
    assert whole == [b["x"].tolist() for b in Loader(numbers(6), 2, shuffle=True).repeat().take(14)]
    for step in (2, 4, 6, 10):
        assert fit(make(), step) == whole[step:], step


def test_a_collator_gets_the_rows_of_each_batch(fit):
    def doubled(rows):
        return {"x": torch.stack([2 * row["x"] for row in rows])}

    assert fit(Loader(numbers(4), 2), collator=doubled)[:2] == [[0, 2], [4, 6]]


def test_another_batch_size_is_refused(fit):
    fit(Loader(numbers(8), 2))
    with pytest.raises(ValueError, match="batch size"):
        fit(Loader(numbers(8), 4), 3)
