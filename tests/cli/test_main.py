import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import batchmill as bm

COMMAND = [sys.executable, "-m", "batchmill"]
COMMANDS = ["inspect", "head", "verify", "index", "bench"]


def test_version_lists_codecs_and_kernels():
    text = subprocess.check_output([*COMMAND, "--version"], text=True)
    assert text.startswith(f"batchmill {bm.__version__}\n")
    assert all(word in text for word in ("zlib-ng", "zstd", "lz4", "blosc2", "crc32c", "varint"))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("path", "cause"), [("gone", "No such file"), ("junk", "not TFRecord")])
def test_a_mistake_is_one_message_and_status_1(printed, reported, command, path, cause):
    Path("junk").write_text("neither this nor that")
    text = printed(command, path, status=1)
    assert path in text and cause in text
    assert reported(command, path, status=1)["ok"] is False


@pytest.mark.parametrize(
    "arguments", [[], ["head"], ["head", "a", "-n", "-1"], ["bench", "a", "--seconds", "nan"]]
)
def test_bad_usage_is_status_2(printed, arguments):
    with pytest.raises(SystemExit, match="2"):
        printed(*arguments)


def test_a_closed_pipe_ends_it_quietly():
    np.save("a.npy", np.arange(100_000))
    arguments = [*COMMAND, "head", "a.npy", "-n", "100000"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"row 0\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("command", ["inspect", "head"])
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_control_characters_are_escaped_and_text_stays_text(printed, command, form):
    name = "名前\x1b[2J\x9b\u202e\r"
    with bm.TFRecordWriter("a\x07.tfrecord") as writer:
        writer.write({name: name})
    text = printed(command, "a\x07.tfrecord", *form)
    assert "名前" in text
    assert all(line.isprintable() for line in text.split("\n"))
    assert "\x07" not in printed(command, "b\x07", *form, status=1)


def test_index_fills_the_cache_that_a_source_then_uses(printed, reported, clicks, monkeypatch):
    assert reported("index", clicks)["files"] == [{"path": clicks, "rows": 200}]
    assert "200 rows of 1 file" in printed("index", clicks)
    monkeypatch.delattr("batchmill._core.scan")
    assert len(bm.TFRecord(clicks)) == 200


def test_index_fails_if_it_cannot_keep_its_work(printed, clicks):
    Path("cache").touch()
    assert "Set BATCHMILL_CACHE" in printed("index", clicks, status=1)


def test_index_says_that_arrays_need_none(printed):
    np.save("a.npy", np.arange(3))
    assert "need no index" in printed("index", "a.npy")


def test_bench_reports_what_the_loader_delivered(printed, reported):
    np.save("a.npy", np.zeros((1000, 25), np.float32))
    options = ["bench", "a.npy", "--seconds", "0.02", "--batch-size", "10", "--threads", "3"]
    report = reported(*options)
    for run in (report["in_order"], report["shuffled"]):
        assert run["stats"]["threads"] == 3
        assert run["rows_per_second"] * run["seconds"] == pytest.approx(
            10 * run["stats"]["batches"]
        )
        assert run["megabytes_per_second"] == pytest.approx(run["rows_per_second"] * 100 / 1e6)
    assert "rows/s" in printed(*options)


def test_bench_refuses_files_without_rows(printed):
    Path("empty").touch()
    assert "no rows" in printed("bench", "empty", status=1)


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(on_terminal):
    for name in "abc":
        Path(name).touch()
    code = (
        f"import sys; sys.stderr.isatty = lambda: {on_terminal}\n"
        "from batchmill.base import progress; progress.QUIET_SECONDS = -1\n"
        "from batchmill.cli.main import run; run()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "verify", "."], capture_output=True, check=True
    )
    assert (b"Verifying" in done.stderr) == on_terminal
