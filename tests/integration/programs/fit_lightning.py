"""Fits once, keeping checkpoints of every kind, and then again from each of them."""

import logging
import os
from pathlib import Path

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import batchmill as bm
from batchmill.lightning import Resume
from batchmill.torch import Loader
from support.launch import report

logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
RANKS = int(os.environ.get("WORLD_SIZE", 1))
ROWS = 14 * RANKS  # Four steps, of which the last is short.


class Model(lightning.LightningModule):
    def __init__(self, estimates):
        super().__init__()
        self.estimates = estimates
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.steps, self.validations = [], []

    def training_step(self, batch):
        self.steps.append((self.current_epoch, batch["row"].tolist()))
        return (self.weight - batch["row"]).square().mean()

    def on_validation_epoch_start(self):
        self.validations.append([])

    def validation_step(self, batch):
        self.validations[-1] += batch["row"].tolist()
        self.log("mean_row", batch["row"].double().mean(), sync_dist=True)

    def configure_optimizers(self):
        assert not self.estimates or self.trainer.estimated_stepping_batches == 12
        return torch.optim.SGD(self.parameters(), lr=0.1, momentum=0.5)


def fit(checkpoint=None, saving=(), estimates=False, size=4, mixes=False, **options):
    model, rows = Model(estimates), bm.Arrays({"row": np.arange(ROWS)})
    training = Loader(bm.Mix({0: rows}, [1], ROWS - 1) if mixes else rows, size, shuffle=True)
    validation = Loader(bm.Arrays({"row": np.arange(14)}), 2, even=False)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=RANKS,
        callbacks=[*saving, Resume()] if estimates else list(saving),
        enable_checkpointing=bool(saving),
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )
    trainer.fit(model, training, validation, ckpt_path=checkpoint)
    trainer.save_checkpoint(f"stopped-at={trainer.global_step}.ckpt")
    return {
        "length": trainer.num_training_batches,
        "steps": model.steps,
        "validations": model.validations,
        "mean_row": float(trainer.callback_metrics.get("mean_row", 0)),
        "weight": model.weight.item(),
    }


class Saver(ModelCheckpoint):
    """Lightning tells checkpoint callbacks apart by a key, which leaves out some options."""

    def __init__(self, name, **when):
        super().__init__("saved", name + "-{step}", save_top_k=-1, **when)

    @property
    def state_key(self):
        return self.filename


def savers():
    return [
        Saver("batch", every_n_train_steps=1),
        Saver("validation", save_on_train_epoch_end=False),
        Saver("epoch", save_on_train_epoch_end=True),
    ]


whole = fit(saving=savers(), max_epochs=3, val_check_interval=2)
for steps in (5, 6, 8):
    fit(max_steps=steps, val_check_interval=2)
resumed = {}
for path in sorted([*Path("saved").iterdir(), *Path().glob("stopped-*")]):
    step = int(path.stem.partition("=")[2])
    if 4 <= step <= 8:
        for limit in [{"max_epochs": 3}, {"max_steps": 12}, {"max_epochs": 3, "estimates": True}]:
            run = fit(path, val_check_interval=2, **limit)
            resumed[f"{path.stem} {limit}"] = {"from": step, **run}
smaller = fit("saved/batch-step=6.ckpt", max_epochs=3, size=1)

# A mix needs its state at the end of an epoch too, where Lightning would load none.
mixed = fit(max_epochs=1, mixes=True)["steps"]
mixed += fit("stopped-at=4.ckpt", max_epochs=2, mixes=True)["steps"]
report({"whole": whole, "resumed": resumed, "smaller": smaller, "mixed": mixed})
