"""How many threads this process can keep busy."""

import functools
import math
import os
from pathlib import Path

# Past this, memory bandwidth binds, and more threads only take cores from the trainer.
MOST_THREADS = 16


def default_threads(sharers: int = 1) -> int:
    """This rank's share of the host's usable cores, divided among `sharers` processes."""
    host = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else host
    # torchrun's ranks inherit one set of cores, while Slurm and MPI often give each rank its own.
    siblings, ranks = _count_from("LOCAL_WORLD_SIZE"), local_ranks()
    cores = min(allowed / siblings, host / ranks, _own_quota() / ranks)
    return max(1, min(MOST_THREADS, math.ceil(cores) // sharers))


def local_ranks() -> int:
    """How many ranks share this host, as torchrun, Slurm or MPI says."""
    return _count_from(
        "LOCAL_WORLD_SIZE", "SLURM_NTASKS_PER_NODE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"
    )


def _count_from(*variables: str) -> int:
    values = (os.environ.get(variable, "") for variable in variables)
    return max([1, *(int(value) for value in values if value.isdecimal())])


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
