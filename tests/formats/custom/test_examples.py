import runpy
import shutil
import site
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from support.building import CHECKOUT, run

EXAMPLES = CHECKOUT / "examples"


def run_example(example, path, monkeypatch):
    monkeypatch.setattr("sys.argv", [example, str(path)])
    return runpy.run_path(str(EXAMPLES / example), run_name="__main__")


def test_cifar_keeps_each_label_with_its_image(tmp_path, monkeypatch):
    np.arange(100, dtype=np.uint8).repeat(3073).tofile(tmp_path / "data_batch_1.bin")
    batch = run_example("cifar.py", tmp_path, monkeypatch)["batch"]
    assert batch["image"].shape == (100, 3, 32, 32)
    assert sorted(batch["label"]) == list(range(100))
    assert (batch["image"] == batch["label"].reshape(-1, 1, 1, 1)).all()


def test_token_windows_make_each_token_a_target_once(tmp_path, monkeypatch):
    np.arange(5 * 1024 + 1, dtype="<u2").tofile(tmp_path / "train.bin")
    found = run_example("token_windows.py", tmp_path, monkeypatch)
    assert found["inputs"].dtype == np.int64
    assert (found["targets"] == found["inputs"] + 1).all()
    assert sorted(found["targets"].ravel()) == list(range(1, 5 * 1024 + 1))


@pytest.mark.integration
@pytest.mark.packaging
def test_the_parser_packages_build_and_run_against_the_installed_wheel(wheel, tmp_path):
    # It borrows our packages by path, which leaves out the hook of an editable batchmill.
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = home / "bin" / "python"
    install = [python, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    run(*install, "--ignore-installed", wheel, folder=tmp_path)
    for name in ("cython_parser", "cpp_parser"):
        run(*install, shutil.copytree(EXAMPLES / name, tmp_path / name), folder=tmp_path)

    script = shutil.copy(Path(__file__).with_name("use_example_parsers.py"), tmp_path)
    include = run(python, "-W", "error", script, folder=tmp_path)
    assert Path(include.strip()) == packages / "batchmill" / "include"
    assert run(home / "bin" / "batchmill", "--version", folder=tmp_path).startswith("batchmill ")
