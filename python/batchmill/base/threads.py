"""How many threads this process can keep busy."""

import functools
import math
import os
from pathlib import Path

from batchmill.base.ranks import local_ranks, sibling_ranks

# Past this, memory bandwidth binds, and more threads only take cores from the trainer.
MOST_THREADS = 16


def default_threads(sharers: int = 1) -> int:
    """This rank's share of the host's usable cores, divided among `sharers` processes."""
    host = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else host
    siblings, ranks = sibling_ranks(), local_ranks()
    cores = min(allowed / siblings, host / ranks, _own_quota() / ranks)
    return max(1, min(MOST_THREADS, math.ceil(cores) // sharers))


@functools.cache
def _own_quota() -> float:
    return cgroup_quota(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))


def cgroup_quota(membership: Path, root: Path) -> float:
    """The cores that this process's cgroup and those above it allow, under version 1 or 2."""
    quota = math.inf
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        relative = Path(group.lstrip("/"))
        for folder in (root / controllers / above for above in (relative, *relative.parents)):
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            numbers = " ".join(_read(folder / name) for name in names).split()
            if len(numbers) == 2 and numbers[0].isdecimal():
                quota = min(quota, int(numbers[0]) / int(numbers[1]))
    return quota


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
