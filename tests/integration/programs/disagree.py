"""DDP training in which one rank has more rows, and so would take steps that the others do not."""

import numpy as np
import torch
from torch import distributed

import batchmill as bm
from batchmill.torch import Loader

distributed.init_process_group("gloo")
rows = 100 + 50 * distributed.get_rank()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
for batch in Loader(bm.Arrays({"x": np.ones((rows, 1), np.float32)}), batch_size=10):
    model(batch["x"]).sum().backward()
    print("took a step", flush=True)
