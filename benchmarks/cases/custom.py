"""A format of the user's own, read by the example's Cython parser and by a structured dtype."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import batchmill as bm
from benchmarks.capped import Figures, require
from benchmarks.datasets import Dataset, Setup
from benchmarks.timing import time_epochs

_EXAMPLE = Path(__file__).parents[2] / "examples" / "cython_parser"


def _built_example(setup: Setup) -> Any:
    folder = shutil.copytree(_EXAMPLE, setup.derived(_EXAMPLE.name), dirs_exist_ok=True)
    subprocess.run([sys.executable, "setup.py", "build_ext", "--inplace"], cwd=folder, check=True)
    sys.path.insert(0, str(folder))
    return require("ticks")


def cython_parser(data: Dataset, shuffle: bool) -> Figures:
    ticks = _built_example(data.setup)
    source = bm.Records(data.paths, bm.FixedSize(ticks.DTYPE.itemsize), ticks.parser)
    return time_epochs(data.loader(source, shuffle=shuffle).__iter__, data.setup.seconds)
