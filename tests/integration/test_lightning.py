"""Runs on one rank that stop in awkward places go on with the batches of an unbroken run."""

import importlib

import numpy as np
import pytest
import torch

import batchmill as bm
from batchmill.torch import Loader
from support.passes import numbers

pytestmark = [pytest.mark.integration, pytest.mark.filterwarnings("ignore")]


def shuffled(rows):
    return Loader(numbers(rows), 2, shuffle=True)


@pytest.fixture(params=["lightning.pytorch", "pytorch_lightning"])
def fit(request, tmp_path, monkeypatch):
    """Gives what each step saw. Checkpoints are named by their steps."""
    lightning = importlib.import_module(request.param)
    monkeypatch.chdir(tmp_path)

    class Model(lightning.LightningModule):
        def __init__(self, fails):
            super().__init__()
            self.weight, self.seen, self.fails = torch.nn.Parameter(torch.zeros(())), [], fails

        def on_before_batch_transfer(self, batch, dataloader_idx):
            assert self.fails != ("transfer", self.global_step), "it fails"
            return batch

        def training_step(self, batch):
            assert self.fails != ("step", self.global_step), "it fails"
            parts = batch if isinstance(batch, list) else [batch]
            self.seen.append(
                [(each["x"].tolist(), getattr(each["x"].values, "dtype", 0)) for each in parts]
            )
            return self.weight.square()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def run(data, checkpoint=None, fails=None, **options):
        each_step = lightning.callbacks.ModelCheckpoint(
            ".", "{step}", save_top_k=-1, every_n_train_steps=1
        )
        callbacks = [each_step, lightning.callbacks.OnExceptionCheckpoint(".", "failed")]
        quiet = dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False)
        trainer = lightning.Trainer(accelerator="cpu", callbacks=callbacks, **quiet, **options)
        trainer.fit(model := Model(fails), data, ckpt_path=checkpoint)
        return model.seen

    return run


DATA = {
    "one": lambda: shuffled(8),
    "repeated": lambda: shuffled(4).repeat(2),
    "endless": lambda: shuffled(8).repeat(),
    "two of other lengths": lambda: [shuffled(8), shuffled(5)],
}


@pytest.mark.parametrize("name", DATA)
def test_each_checkpoint_resumes_exactly(fit, name):
    limit = {"max_steps": 12} if name == "endless" else {"max_epochs": 3}
    whole = fit(DATA[name](), **limit)
    assert len(whole) == 12 and whole[:4] != whole[4:8] != whole[8:]
    for step in range(1, 12):
        assert fit(DATA[name](), f"step={step}.ckpt", **limit) == whole[step:], step


@pytest.mark.parametrize("place", ["step", "transfer"])
@pytest.mark.parametrize("name", DATA)
def test_the_batch_that_failed_comes_again(fit, name, place):
    whole = fit(DATA[name](), max_steps=12)
    for step in (4, 6, 7):
        with pytest.raises(AssertionError, match="it fails"):
            fit(DATA[name](), fails=(place, step), max_steps=12)
        assert fit(DATA[name](), "failed.ckpt", max_steps=12) == whole[step:], step


def test_overfitting_gets_the_same_batches_in_every_epoch(fit):
    seen = fit(shuffled(20), overfit_batches=2, max_epochs=3)
    assert seen == seen[:2] * 3


def test_true_precision_casts_lists(fit):
    lists = bm.Arrays({"n": np.arange(2), "x": [np.ones(1, "f4"), np.ones(2, "f4")]})
    (((_, dtype),),) = fit(Loader(lists, 2), precision="bf16-true", max_steps=1)
    assert dtype == torch.bfloat16


def test_other_loaders_are_left_alone(fit):
    rows = torch.utils.data.DataLoader([{"x": n} for n in range(4)], 2)
    assert fit(rows, max_epochs=2)[2:] == fit(rows, "step=2.ckpt", max_epochs=2)
