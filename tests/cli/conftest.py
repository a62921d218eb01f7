import json

import numpy as np
import pytest

import batchmill as bm
from batchmill.cli.main import main


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BATCHMILL_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def printed(capsys):
    """Runs a command, and gives all that it prints."""

    def run(*arguments, status=0):
        assert main(arguments) == status
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def reported(capsys):
    """Runs a command with --json, and gives its report."""

    def run(*arguments, status=0):
        assert main([*arguments, "--json"]) == status
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.fixture
def clicks():
    with bm.TFRecordWriter("clicks.tfrecord") as writer:
        for row in range(200):
            writer.write(
                {"ids": np.arange(1 + row % 3), "label": np.float32(0.1), "who": f"é{row}"}
            )
    return "clicks.tfrecord"
