"""DDP training over the folder's pools. It resumes from a checkpoint, and may be told to die."""

import os
import signal
import sys
from pathlib import Path

import torch
from torch import distributed, nn

import batchmill as bm
from batchmill.torch import Loader
from support.launch import report

die_at_step = int(sys.argv[1]) if sys.argv[1:] else None
pools = bm.Pools({path.stem: bm.open(path).with_index() for path in sorted(Path().glob("*.npz"))})
loader = Loader(pools, batch_size=4, shuffle=True)  # Before there is a process group.
distributed.init_process_group("gloo")


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.core = nn.Linear(3, 4)
        self.heads = nn.ModuleDict(
            {key: nn.Linear(4, *source.schema["y"].shape) for key, source in pools.items()}
        )

    def forward(self, key, x):
        return self.heads[key](self.core(x).tanh())


torch.manual_seed(0)
model = nn.parallel.DistributedDataParallel(Model(), find_unused_parameters=True)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
parts = {"model": model, "optimizer": optimizer, "loader": loader}
if Path("checkpoint.pt").exists():
    for name, state in torch.load("checkpoint.pt").items():
        parts[name].load_state_dict(state)

steps = []
for epoch in range(loader.state_dict()["epoch"], 3):
    for key, batch in loader:
        optimizer.zero_grad()
        nn.functional.mse_loss(model(key, batch["x"]), batch["y"]).backward()
        optimizer.step()
        steps.append((epoch, key, batch["index"].tolist()))
        if len(steps) % 5 == 0 and distributed.get_rank() == 0:
            torch.save({name: part.state_dict() for name, part in parts.items()}, "checkpoint.pt")
        if len(steps) == die_at_step and distributed.get_rank() == 1:
            os.kill(os.getpid(), signal.SIGKILL)

weights = nn.utils.parameters_to_vector(model.parameters()).tolist()
report({"steps": steps, "length": len(loader), "weights": weights})
distributed.destroy_process_group()
