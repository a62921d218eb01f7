"""Trains under Fabric, which starts the second rank itself and tells it no local world size."""

import lightning
import numpy as np
import torch

import batchmill as bm
from batchmill.torch import Loader
from support.launch import pretend_cores, report
from support.loopback import bind_stores

bind_stores()
pretend_cores(8)
fabric = lightning.Fabric(accelerator="cpu", devices=2)
fabric.launch()
model = torch.nn.Linear(1, 1)
model, optimizer = fabric.setup(model, torch.optim.SGD(model.parameters(), lr=0.001))
source, rows = bm.Arrays({"row": np.arange(28)}), []
loader, resumed = (Loader(source, 4, shuffle=True, device=fabric.device) for _ in range(2))
for batch in loader:
    fabric.backward(model(batch["row"].float()[:, None]).square().mean())
    optimizer.step()
    rows += batch["row"].tolist()
    if len(rows) == 8:
        fabric.save("saved.ckpt", {"model": model, "loader": loader})

weight = model.weight.item()
fabric.load("saved.ckpt", {"model": model, "loader": resumed})
rest = [row for batch in resumed for row in batch["row"].tolist()]
report({"rows": rows, "resumed": rest, "weight": weight, "threads": loader.stats()["threads"]})
fabric.barrier()
