"""Trains as the manual says to under Accelerate: once through, and then from saved states."""

import numpy as np
import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader

import batchmill as bm
from batchmill.torch import Loader
from support.launch import report

accelerator = Accelerator(cpu=True)


def fit(checkpoint=None):
    torch.manual_seed(0)
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.5)
    model, optimizer = accelerator.prepare(model, optimizer)
    loader = Loader(bm.Arrays({"row": np.arange(28)}), 4, shuffle=True, device=accelerator.device)
    assert accelerator.prepare(loader) is loader
    accelerator.register_for_checkpointing(loader)
    if checkpoint:
        accelerator.load_state(checkpoint)

    steps = []
    for epoch in range(loader.state_dict()["epoch"], 3):
        for batch in loader:
            optimizer.zero_grad()
            accelerator.backward((model(batch["row"].float()[:, None]) - 1).square().mean())
            optimizer.step()
            steps.append((epoch, batch["row"].tolist()))
            if not checkpoint:
                accelerator.save_state(f"step-{len(steps)}")
    accelerator.wait_for_everyone()
    return {"length": len(loader), "steps": steps, "weight": next(model.parameters()).item()}


whole, resumed = fit(), {}
for step in range(4, 9):
    accelerator = Accelerator(cpu=True)
    resumed[step] = {"from": step, **fit(f"step-{step}")}
refusals = []
for dispatches, options in [(True, {}), (False, {}), (True, {"num_workers": 1})]:
    accelerator.dataloader_config.dispatch_batches = dispatches
    loader = Loader(bm.Arrays({"row": np.arange(28)}), 4)
    try:
        list(accelerator.prepare(DataLoader(loader, None if dispatches else 1, **options)))
    except ValueError as error:
        refusals.append(str(error))
report({"whole": whole, "resumed": resumed, "refusals": refusals})
accelerator.end_training()
