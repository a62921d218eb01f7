"""A sampler that gives each rank other rows, from the second epoch on."""

import numpy as np
from torch import distributed

import batchmill as bm
from batchmill.torch import Loader

distributed.init_process_group("gloo")
rank = distributed.get_rank()
source = bm.Arrays({"x": np.arange(8)})
loader = Loader(source, 2, sampler=lambda epoch: np.roll(range(8), epoch * rank))
for epoch in range(2):
    distributed.barrier()
    print(f"epoch {epoch} had {sum(1 for _ in loader)} steps", flush=True)
