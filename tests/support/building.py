"""Builds and installs the package as a user would, sharing compiled files between builds."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pybind11

CHECKOUT = Path(__file__).parents[2]


def run(*command, folder, **variables):
    """Runs in `folder`, which also takes the temporary files, with no path to the checkout."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= variables
    environment["TMPDIR"] = str(folder)
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    if shutil.which("ccache"):
        # The cache hits only if every build sees its sources and headers under the same names.
        environment |= {
            "CMAKE_C_COMPILER_LAUNCHER": "ccache",
            "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
            "CCACHE_BASEDIR": str(folder),
            "SKBUILD_BUILD_DIR": "build/wheel",
            "SKBUILD_CMAKE_DEFINE": f"pybind11_DIR={pybind11.get_cmake_dir()}",
        }
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def build_distributions(folder):
    """Makes an sdist of the checkout in `folder`, and a wheel from that sdist.

    The wheel has the pinned codecs, as a release does, and is built with no package index.
    """
    sources = folder / "sources"
    download = ["download", "--no-deps", "--no-build-isolation", "-d", sources]
    pins = CHECKOUT / "cmake" / "sources.txt"
    run(sys.executable, "-m", "pip", *download, "-r", pins, folder=folder)
    build = ["build", "--no-isolation", "-o", folder, CHECKOUT]
    options = shlex.join(["-DBATCHMILL_SYSTEM_CODECS=OFF", f"-DBATCHMILL_SOURCES_DIR={sources}"])
    run(sys.executable, "-m", *build, folder=folder, CMAKE_ARGS=options, PIP_NO_INDEX="1")
