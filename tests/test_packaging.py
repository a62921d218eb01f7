import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path, PurePath

import h5py
import hdf5plugin
import numpy as np
import pytest
from PIL import Image

from support.building import CHECKOUT, run

pytestmark = [pytest.mark.integration, pytest.mark.packaging]

LINKED = ["c-blosc2", "zlib-ng", "zstd", "lz4", "libdeflate", "dlpack", "pybind11"]
LINKED += ["libjpeg-turbo", "libpng", "libwebp", "snappy", "brotli", "yyjson"]
LINKED += ["miniaudio", "stb_vorbis", "opus"]
# Each codec's name for pkg-config, and that of its shared library.
SHARED = {
    "zlib-ng": "libz-ng",
    "libzstd": "libzstd",
    "liblz4": "liblz4",
    "libdeflate": "libdeflate",
    "blosc2 >= 3.3": "libblosc2",
}
FILTERS = {
    "gzip": {"compression": "gzip", "shuffle": True},
    "zstd": hdf5plugin.Zstd(),
    "lz4": hdf5plugin.LZ4(),
    **{f"blosc2-{codec}": hdf5plugin.Blosc2(codec) for codec in ["zlib", "zstd", "lz4"]},
}
# h5py has no plug-ins where this runs, so it cannot stand in for the core.
READ_EACH_CODEC = """
import batchmill as bm, numpy as np, sys
assert "libdeflate" in bm._core.codec_versions()
[batch] = bm.Loader(bm.HDF5("codecs.h5", sys.argv[1:]), batch_size=100_000)
for name in sys.argv[1:]:
    np.testing.assert_array_equal(batch[name], np.arange(100_000))
"""
DECODE = """
import batchmill as bm, sys, warnings
with warnings.catch_warnings(record=True) as told:
    warnings.simplefilter("always")
    source = bm.Files(sys.argv[1:]).images("data")
    print(*source[:]["data"].shape, *source[:]["data"].shape, len(told), *(w.message for w in told))
"""
WHERE_IT_CAME_FROM = """
import importlib.util, batchmill
assert importlib.util.find_spec("torch") is None and importlib.util.find_spec("blosc2") is None
print(batchmill._core.__file__)
"""


def assert_installs_and_runs(requirement, folder, **variables):
    python = folder / "env" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", "env", folder=folder)
    install = ["--python", python, "install", "--no-compile", requirement]
    run(sys.executable, "-m", "pip", *install, folder=folder, **variables)
    run(python, "-I", CHECKOUT / "tests" / "support" / "first_example.py", folder=folder)
    assert Path(run(python, "-c", WHERE_IT_CAME_FROM, folder=folder)).is_relative_to(folder)
    with h5py.File(folder / "codecs.h5", "w") as file:
        for name, options in FILTERS.items():
            file.create_dataset(name, data=np.arange(100_000), chunks=(30_000,), **options)
    run(python, "-c", READ_EACH_CODEC, *FILTERS, folder=folder)


def decoded(folder):
    names = ["a.jpg", "a.png", "a.webp"]
    for name in names:
        Image.new("RGB", (5, 4)).save(folder / name)
    return run(folder / "env" / "bin" / "python", "-c", DECODE, *names, folder=folder)


def shared_codecs(folder):
    """The codecs that the core installed in `folder` loads as shared libraries."""
    [core] = folder.glob("env/lib/*/site-packages/batchmill/_core.*.so")
    headers = run("objdump", "--private-headers", core, folder=folder)
    return {name for name in SHARED.values() if re.search(f"NEEDED +{name}", headers)}


def system_codecs():
    def found(module):
        return subprocess.run(["pkg-config", "--exists", module]).returncode == 0

    return {name for module, name in SHARED.items() if shutil.which("pkg-config") and found(module)}


def names_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()


def test_the_sdist_installs_on_a_system_without_codecs(sdist, tmp_path):
    hidden = {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": "", "CMAKE_PREFIX_PATH": ""}
    assert_installs_and_runs(sdist, tmp_path, CMAKE_ARGS="-DBATCHMILL_IMAGES=OFF", **hidden)
    run(sys.executable, "-m", "pip", "--python", "env", "install", "pillow", folder=tmp_path)
    assert re.match("(3 3 4 5 ){2}1 .*Pillow.*libjpeg", decoded(tmp_path))
    if sys.platform == "linux":
        assert shared_codecs(tmp_path) == set()


def test_the_last_commit_installs_through_git_with_the_codecs_that_the_system_has(tmp_path):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    assert_installs_and_runs(f"git+{CHECKOUT.as_uri()}", tmp_path)
    if sys.platform == "linux":
        assert shared_codecs(tmp_path) == system_codecs()


@pytest.mark.skipif(sys.platform != "linux", reason="auditwheel is for Linux")
def test_a_repaired_wheel_runs_without_the_systems_codecs(wheel, tmp_path):
    run(sys.executable, "-m", "auditwheel", "repair", "-w", ".", wheel, folder=tmp_path)
    [repaired] = tmp_path.glob("batchmill-*manylinux*.whl")
    assert_installs_and_runs(repaired, tmp_path)
    assert decoded(tmp_path) == "3 3 4 5 3 3 4 5 0\n"
    for name in ("libjpeg", "libpng", "libwebp"):
        assert any(path.startswith(f"batchmill.libs/{name}") for path in names_in(repaired))
    assert shared_codecs(tmp_path) == set()


def test_a_source_package_with_another_hash_is_refused(tmp_path):
    pins = (CHECKOUT / "cmake" / "sources.txt").read_text()
    [version] = re.findall(r"^zlib-ng==(\S+)", pins, re.MULTILINE)
    tarfile.open(tmp_path / f"zlib_ng-{version}.tar.gz", "w:gz").close()
    options = ["-DBATCHMILL_SYSTEM_CODECS=OFF", f"-DBATCHMILL_SOURCES_DIR={tmp_path}"]
    options.append(f"-DPython_EXECUTABLE={sys.executable}")
    with pytest.raises(AssertionError, match=r"tar\.gz\s+has\s+the\s+SHA-256"):
        run("cmake", "-G", "Ninja", *options, CHECKOUT, folder=tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF symbols")
def test_the_codecs_cannot_clash_with_other_copies_in_the_process(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if PurePath(name).match("_core.*.so")]
        core = archive.extract(name, tmp_path)
    exported = run("nm", "--dynamic", "--defined-only", core, folder=tmp_path).split()[2::3]
    assert [name for name in exported if not name.startswith("_Z")] == ["PyInit__core"]


def test_the_wheel_has_every_module_with_its_types(wheel):
    names = names_in(wheel)
    source = CHECKOUT / "python"
    assert {str(path.relative_to(source)) for path in source.rglob("*.py")} <= set(names)
    assert "batchmill/py.typed" in names
    compiled = sorted(name.split(".")[0] for name in names if name.endswith(".so"))
    assert "batchmill/_core" in compiled
    assert compiled == sorted(name.removesuffix(".pyi") for name in names if name.endswith(".pyi"))


def test_the_wheel_has_the_licences_of_what_it_links(wheel):
    shipped = {name.partition(".dist-info/licenses/")[2] for name in names_in(wheel)}
    assert {"LICENSE", *(f"licenses/{name}.txt" for name in LINKED)} <= shipped
    assert {f"licenses/{path.name}" for path in (CHECKOUT / "licenses").iterdir()} <= shipped


def test_the_sdist_has_nothing_that_was_built(sdist):
    with tarfile.open(sdist) as archive:
        paths = [PurePath(name) for name in archive.getnames()]
    assert not [path for path in paths if path.suffix in (".so", ".o", ".a", ".pyc")]
    assert not {path.parts[1] for path in paths} & {"build", "dist", ".venv"}
