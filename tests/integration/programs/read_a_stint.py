"""Reads a share of an epoch from where the last run stopped, for several kinds of order."""

import json
import sys
import warnings
from itertools import islice
from pathlib import Path

from torch import distributed

import batchmill as bm
from batchmill.torch import Loader
from support.launch import report

batch_size, steps = map(int, sys.argv[1:])
distributed.init_process_group("gloo")
warnings.simplefilter("error")
plain, compressed = bm.HDF5("rows.h5", {"row": "plain"}), bm.HDF5("rows.h5", {"row": "gzip"})
thirds = dict(enumerate(plain.split([0.6, 0.3, 0.1])))
loaders = {
    "in order": Loader(plain, batch_size),
    "shuffled": Loader(plain, batch_size, shuffle=True),
    "in windows": Loader(compressed, batch_size, shuffle=True, shuffle_window=4096),
    "pools": Loader(bm.Pools(thirds, schedule="proportional"), batch_size, shuffle=True),
}
if Path("states.json").exists():
    for name, state in json.loads(Path("states.json").read_text()).items():
        loaders[name].load_state_dict(state)

rows = {}
for name, loader in loaders.items():
    batches = (item[1] if name == "pools" else item for item in islice(loader, steps))
    rows[name] = [row for batch in batches for row in batch["row"].tolist()]
states = {name: loader.state_dict() for name, loader in loaders.items()}
report({"rows": rows, "states": states})
distributed.barrier()
if distributed.get_rank() == 0:
    Path("states.json").write_text(json.dumps(states))
distributed.destroy_process_group()
