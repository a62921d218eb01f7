"""Opens the folder's TFRecord files on every rank at once, noting which of them this rank scans."""

import time
from pathlib import Path

from torch import distributed

import batchmill as bm
from batchmill import _core
from support.launch import report

distributed.init_process_group("gloo")
rank, world_size = distributed.get_rank(), distributed.get_world_size()
scan, scanned = _core.scan, []


def slow_scan(file, *args):
    """As for large files: no scan ends before every rank has begun one."""
    scanned.append(Path(file.location).name)
    Path(f"scanning-{rank}").touch()
    while len(list(Path().glob("scanning-*"))) < world_size:
        time.sleep(0.01)
    return scan(file, *args)


_core.scan = slow_scan
distributed.barrier()
source = bm.TFRecord("*.tfrecord")
report({"scanned": scanned, "rows": source[:]["row"].tolist()})
distributed.destroy_process_group()
