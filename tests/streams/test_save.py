"""`save` loses nothing, however it is stopped."""

import os
import subprocess
import sys

import numpy as np
import pyarrow.dataset
import pytest

import batchmill as bm
from support.cached_items import spelled_out

SAVES = """
import os, resource, signal, sys
import numpy as np
import batchmill as bm

folder, how, when = sys.argv[1], sys.argv[2], int(sys.argv[3])
if how == "kill":
    events = iter(range(when))
    def die(event, arguments):
        if folder in str(arguments) and next(events, None) is None:
            os._exit(9)
    sys.addaudithook(die)
if how == "full":
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (when, when))
ranks = {"rank": when, "world_size": 3} if how == "rank" else {}
loader = bm.Loader(bm.Arrays({"n": np.arange(1000)}), 250 if how == "kill" else 7, **ranks)
print(loader.save(folder)[:]["n"].tolist() == list(range(1000)))
"""


def saving(*arguments):
    command = [sys.executable, "-c", SAVES, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def numbers(rows=1000, batch_size=7):
    return bm.Loader(bm.Arrays({"n": np.arange(rows)}), batch_size)


def test_every_kind_of_column_comes_back_and_pyarrow_reads_it(tmp_path):
    columns = {
        "grid": np.arange(24, dtype="f2").reshape(4, 2, 3),
        "when": np.arange(4).astype("M8[s]"),
        "text": np.array(["é", "", "a", "b"]),
        "blob": np.array([b"a", b"b", b"\xff", b"c"]),
        "ids": bm.Ragged(np.arange(5, dtype="i4"), np.array([0, 0, 2, 2, 5])),
        "flag": np.array([True, False] * 2),
    }
    source = bm.Arrays(columns)
    for stream in (bm.Loader(source, 1), bm.Stream([source[:2], source[2:]])):
        saved = stream.save(tmp_path)
        assert saved.schema == source.schema
        assert spelled_out(saved[:]) == spelled_out(source[:])
    assert (
        pyarrow.dataset.dataset(tmp_path, format="arrow").to_table(["text"])["text"][0].as_py()
        == "é"
    )


def test_a_folder_is_reused_until_something_upstream_changes(tmp_path):
    def saved(factor, **options):
        source = numbers().map(lambda batch: {"n": batch["n"] * factor}).save(tmp_path, **options)
        return source[1]["n"], os.stat(source.files[0].path).st_mtime_ns

    (tmp_path / "notes.txt").write_text("mine")
    assert saved(2) == saved(2)
    assert saved(3)[0] == 3
    assert saved(4, key="a") == saved(5, key="a")
    next(tmp_path.glob("part-00003*")).unlink()
    assert len(numbers(9).save(tmp_path)) == len(bm.open(tmp_path)) == 9
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_other_arrow_files_are_neither_deleted_nor_mixed_in(tmp_path):
    (tmp_path / "part-00000-of-00001.arrow").write_text("mine")
    with pytest.raises(FileExistsError, match="not written by save"):
        numbers().save(tmp_path)
    assert (tmp_path / "part-00000-of-00001.arrow").read_text() == "mine"


def test_a_run_that_failed_goes_on_from_its_last_whole_file(tmp_path):
    calls = []

    def note(batch):
        calls.append(batch["n"][0])
        if len(calls) == 100:
            raise KeyboardInterrupt
        return batch

    with pytest.raises(KeyboardInterrupt):
        numbers().map(note).save(tmp_path, key=1)
    for paths in (tmp_path, tmp_path / "**/*.arrow"):
        with pytest.raises(ValueError, match="uncommitted"):
            bm.open(paths)
    assert numbers().map(note).save(tmp_path, key=1)[:]["n"].tolist() == list(range(1000))
    assert len(calls) < 143 + 10


@pytest.mark.parametrize("seed", range(6))
def test_killed_at_random_points(seed, tmp_path):
    numbers(5).save(tmp_path)
    for when in np.random.default_rng(seed).integers(10, 75, 3):
        saving(tmp_path, "kill", when).communicate()
        try:
            rows = bm.Arrow(tmp_path)[:]["n"].tolist()
        except ValueError as error:
            assert "uncommitted" in str(error)
        else:
            assert rows in (list(range(5)), list(range(1000)))
    assert numbers(1000, 250).save(tmp_path)[:]["n"].tolist() == list(range(1000))


def test_several_ranks_at_once_each_get_the_whole(tmp_path):
    ranks = [saving(tmp_path, "rank", rank) for rank in range(3)]
    assert [rank.communicate()[0].split()[-1] for rank in ranks] == ["True"] * 3
    assert not (tmp_path / "_staging").exists()


def test_a_full_disk_is_an_error_and_the_next_run_is_whole(tmp_path):
    assert "File too large" in saving(tmp_path, "full", 1000).communicate()[0]
    assert numbers().save(tmp_path)[:]["n"].tolist() == list(range(1000))


def test_what_is_made_of_a_private_file_is_private(tmp_path):
    np.save(tmp_path / "n.npy", np.arange(9))
    (tmp_path / "n.npy").chmod(0o600)
    loader = bm.Loader(bm.open(tmp_path / "n.npy"), 4)
    list(loader.cache(tmp_path / "cache"))
    paths = [tmp_path / "cache", *(file.path for file in loader.save(tmp_path / "saved").files)]
    assert {os.stat(path).st_mode & 0o777 for path in paths} == {0o600}


def test_a_stream_that_is_no_table_is_refused(tmp_path):
    for stream, cause in [
        (numbers().repeat(), "without an end"),
        (bm.Stream([1]), "dicts of columns"),
        (bm.Stream([{"a": [1], "b": [1, 2]}]), "different numbers of rows"),
        (bm.Stream([]), "no batches"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            stream.save(tmp_path)
