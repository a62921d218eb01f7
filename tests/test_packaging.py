import sys
import tarfile
import zipfile
from pathlib import Path, PurePath

import pytest

from support.building import CHECKOUT, run

pytestmark = pytest.mark.integration

LINKED = ["c-blosc2", "zlib-ng", "zstd", "lz4", "libdeflate", "pybind11"]
WHERE_IT_CAME_FROM = """
import importlib.util, batchmill
assert importlib.util.find_spec("torch") is None and importlib.util.find_spec("blosc2") is None
print(batchmill._core.__file__)
"""


def assert_installs_and_runs(requirement, folder):
    python = folder / "env" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", "env", folder=folder)
    install = ["--python", python, "install", "--no-compile", requirement]
    run(sys.executable, "-m", "pip", *install, folder=folder)
    run(python, "-I", CHECKOUT / "tests" / "support" / "first_example.py", folder=folder)
    assert Path(run(python, "-c", WHERE_IT_CAME_FROM, folder=folder)).is_relative_to(folder)


def names_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()


def test_the_sdist_installs_and_runs_the_first_example(sdist, tmp_path):
    assert_installs_and_runs(sdist, tmp_path)


def test_the_last_commit_installs_through_git_and_runs_the_first_example(tmp_path):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    assert_installs_and_runs(f"git+{CHECKOUT.as_uri()}", tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="auditwheel is for Linux")
def test_a_repaired_wheel_runs_the_first_example_without_the_systems_codecs(wheel, tmp_path):
    run(sys.executable, "-m", "auditwheel", "repair", "-w", ".", wheel, folder=tmp_path)
    [repaired] = tmp_path.glob("batchmill-*manylinux*.whl")
    assert_installs_and_runs(repaired, tmp_path)

    [core] = tmp_path.glob("env/lib/*/site-packages/batchmill/_core.*.so")
    for library in run("ldd", core, folder=tmp_path).splitlines():
        if any(codec in library.split()[0] for codec in ["deflate", "blosc", "zstd", "lz4"]):
            assert str(tmp_path) in library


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
