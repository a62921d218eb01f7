"""What launchers and torch say of this process's place among others."""

import os
import re
import sys

# How many ranks share the host, as torchrun and Ray Train, Slurm, and three kinds of MPI say it.
_COUNTS = ["LOCAL_WORLD_SIZE", "SLURM_STEP_TASKS_PER_NODE", "SLURM_NTASKS_PER_NODE"]
_COUNTS += ["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE"]


def group_ranks() -> tuple[int, int] | None:
    """The rank and world size of torch's process group, if there is one. Imports nothing."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def launcher_ranks() -> tuple[int, int]:
    """The rank and world size that torchrun and its like put in the environment."""
    rank, world_size = os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "")
    return (int(rank), int(world_size)) if rank.isdecimal() and world_size.isdecimal() else (0, 1)


def in_worker() -> bool:
    """Whether this is a worker of torch's DataLoader. Imports nothing."""
    data = sys.modules.get("torch.utils.data")
    return data is not None and data.get_worker_info() is not None


def local_ranks() -> int:
    """How many ranks share this host."""
    return max(sibling_ranks(), *map(_count, _COUNTS))


def sibling_ranks() -> int:
    """How many inherited this process's cores too. Slurm and MPI often give each rank its own."""
    if any(map(_count, _COUNTS)):
        return max(1, _count("LOCAL_WORLD_SIZE"))
    # Lightning and torch's spawn tell only the size of the world.
    world_size = (group_ranks() or (0, _count("WORLD_SIZE")))[1] or 1
    if os.environ.get("MASTER_ADDR", "localhost") in ("localhost", "127.0.0.1", "::1"):
        return world_size
    gpus = cuda.device_count() if (cuda := sys.modules.get("torch.cuda")) else 0
    return min(world_size, max(gpus, _count("LOCAL_RANK") + 1))


def _count(variable: str) -> int:
    """Slurm lists counts for several hosts, as in "4(x2),3"."""
    return max(map(int, re.findall(r"(?:^|,)([0-9]+)", os.environ.get(variable, ""))), default=0)
