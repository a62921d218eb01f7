import os
import subprocess
import sys
from pathlib import Path

import pytest

from batchmill import _core
from benchmarks import workloads
from benchmarks.datasets import Setup, datasets


@pytest.fixture(scope="session")
def data():
    """The datasets of `python -m benchmarks --quick`, written if they are absent."""
    default = Path(__file__).parents[2] / "build" / "bench-data"
    folder = Path(os.environ.get("BATCHMILL_BENCH_DATA", default)) / "quick"
    subprocess.run([sys.executable, "-m", workloads.__name__, folder, "--quick"], check=True)
    return datasets(Setup(folder, workloads.QUICK_SCALE, seconds=0.3))


@pytest.fixture(autouse=True)
def _name_the_kernels(benchmark):
    benchmark.extra_info["kernels"] = _core.kernels()
