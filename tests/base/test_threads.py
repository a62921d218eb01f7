import math
import os
import sys
from types import SimpleNamespace

import pytest

from batchmill.base import threads


@pytest.mark.parametrize(
    ("allowed", "quota", "variables", "sharers", "expected"),
    [
        (64, math.inf, {}, 1, 16),
        (6, math.inf, {}, 1, 6),
        (6, math.inf, {}, 4, 1),
        (64, 2.5, {}, 1, 3),
        (24, math.inf, {"LOCAL_WORLD_SIZE": "8"}, 1, 3),
        (64, 16, {"LOCAL_WORLD_SIZE": "4"}, 2, 2),
        (8, math.inf, {"SLURM_NTASKS_PER_NODE": "8"}, 1, 8),
        (64, math.inf, {"OMPI_COMM_WORLD_LOCAL_SIZE": "16"}, 1, 4),
        (64, math.inf, {"MPI_LOCALNRANKS": "8", "WORLD_SIZE": "64"}, 1, 8),
        (64, math.inf, {"SLURM_STEP_TASKS_PER_NODE": "8(x16),7"}, 1, 8),
        (8, math.inf, {"SLURM_STEP_TASKS_PER_NODE": "1(x4)", "WORLD_SIZE": "4"}, 1, 8),
        (24, math.inf, {"WORLD_SIZE": "8", "MASTER_ADDR": "127.0.0.1", "LOCAL_RANK": "0"}, 1, 3),
        (24, math.inf, {"WORLD_SIZE": "8", "MASTER_ADDR": "head", "LOCAL_RANK": "0"}, 1, 6),
    ],
)
def test_the_default_is_this_ranks_share(monkeypatch, allowed, quota, variables, sharers, expected):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(allowed), raising=False)
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(threads, "_own_quota", lambda: quota)
    monkeypatch.setitem(sys.modules, "torch.cuda", SimpleNamespace(device_count=lambda: 4))
    assert threads.default_threads(sharers) == expected


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "150000 100000"}, 1.5),
        ("0::/outside/the/container", {"cpu.max": "400000 100000"}, 4),
        (
            "4:memory:/a\n3:cpu,cpuacct:/a",
            {"cpu,cpuacct/a/cpu.cfs_quota_us": "200\n", "cpu,cpuacct/a/cpu.cfs_period_us": "100\n"},
            2,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, math.inf),
    ],
)
def test_the_tightest_cgroup_quota_counts(tmp_path, membership, files, expected):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert threads.cgroup_quota(tmp_path / "membership", tmp_path) == expected
