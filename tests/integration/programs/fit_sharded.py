"""Trains with FSDP on one axis of a mesh and tensor parallelism on the other, and then alone."""

import numpy as np
import torch
from torch import nn
from torch.distributed import destroy_process_group
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import batchmill as bm
from batchmill.torch import Loader
from support.launch import report

mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
source = bm.Arrays({"x": np.random.default_rng(0).random((32, 4), np.float32)}).with_index()


def fit(loader, shard=lambda model: None):
    torch.manual_seed(0)
    shard(model := nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 4)))
    optimizer, rows = torch.optim.SGD(model.parameters(), lr=0.1), []
    for batch in loader:
        optimizer.zero_grad()
        (model(batch["x"]) - batch["x"]).square().mean().backward()
        optimizer.step()
        rows += batch["index"].tolist()
    return rows, model[0].weight.detach()


def in_two_ways(model):
    parallelize_module(model, mesh["tp"], {"0": ColwiseParallel(), "2": RowwiseParallel()})
    fully_shard(model, mesh=mesh["dp"])


rows, weight = fit(Loader(source, 4, shuffle=True, process_group=mesh["dp"]), in_two_ways)
_, alone = fit(Loader(source, 8, shuffle=True, world_size=1))
weights = {"weight": weight.full_tensor(), "on_one_process": alone}
report({"rows": rows} | {name: each.ravel().tolist() for name, each in weights.items()})
destroy_process_group()
