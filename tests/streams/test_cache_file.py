import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import batchmill as bm
from batchmill.streams import cache_file
from support import cached_items
from support.cached_items import spelled_out

FIXTURE = Path(__file__).parents[1] / "fixtures" / "cache-v1.bin"

# Prints each item as it is computed, and before the last waits for a line of input.
SQUARES = """
import batchmill as bm
def square(x):
    print(x, flush=True)
    if x == 4:
        input()
    return x**2
stream = bm.Stream(range(5)).map(square).cache("mycache.txt")
assert list(stream) == list(stream) == [0, 1, 4, 9, 16]
"""


def start_squares(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", SQUARES], cwd=folder, text=True, **pipes)


def wait_until_midway(process):
    assert [process.stdout.readline() for _ in range(5)][-1] == "4\n"


def finish(process):
    output = process.communicate("\n", timeout=60)[0]
    assert process.returncode == 0
    return output.split()


def names(folder):
    return [path.name for path in folder.iterdir()]


def test_a_second_process_never_calls_the_function(tmp_path):
    assert finish(start_squares(tmp_path)) == ["0", "1", "2", "3", "4"]
    assert finish(start_squares(tmp_path)) == []


def test_two_processes_filling_one_path_both_end_well(tmp_path):
    first = start_squares(tmp_path)
    wait_until_midway(first)
    second = start_squares(tmp_path)
    wait_until_midway(second)
    assert finish(first) == finish(second) == finish(start_squares(tmp_path)) == []
    assert names(tmp_path) == ["mycache.txt"]


def test_what_a_killed_process_left_is_not_replayed_and_is_removed(tmp_path):
    with start_squares(tmp_path) as killed:
        wait_until_midway(killed)
        killed.kill()
    assert "mycache.txt" not in names(tmp_path)
    assert len(finish(start_squares(tmp_path))) == 5
    assert names(tmp_path) == ["mycache.txt"]


def test_a_stored_cache_of_version_1_is_replayed(tmp_path):
    path = shutil.copy(FIXTURE, tmp_path)
    replayed = list(bm.Stream([]).cache(path, key="fixture"))
    assert spelled_out(replayed) == spelled_out(cached_items.items())


def test_replayed_arrays_are_writable_and_aligned(tmp_path):
    stream = bm.Stream([(np.ones(3, "u1"), np.ones(3))]).cache(tmp_path / "new" / "folder" / "c")
    list(stream)
    for array in next(iter(stream)):
        assert array.flags.writeable
        assert array.ctypes.data % 64 == 0


@pytest.fixture
def sound(tmp_path):
    path = tmp_path / "cache"
    list(bm.Stream(["old", "old"]).cache(path, key=1))
    return path


def assert_rebuilt(path, contents):
    path.write_bytes(contents)
    with pytest.warns(UserWarning, match="rebuilds a damaged cache"):
        assert list(bm.Stream(["new"]).cache(path, key=1)) == ["new"]
    assert list(bm.Stream([]).cache(path, key=1)) == ["new"]


def test_a_cache_with_any_byte_changed_is_rebuilt_before_an_item_is_replayed(sound):
    contents = sound.read_bytes()
    for place in range(len(contents)):
        changed = bytearray(contents)
        changed[place] ^= 0x10
        assert_rebuilt(sound, changed)


def test_a_cache_that_is_cut_extended_or_lacks_a_record_is_rebuilt(sound):
    contents = sound.read_bytes()
    for size in range(12 + len(cache_file.MAGIC), len(contents)):
        assert_rebuilt(sound, contents[:size])
    assert_rebuilt(sound, contents + contents)
    header, record = 16 + 84, 16 + 12
    assert_rebuilt(sound, contents[:header] + contents[header + record :])


def test_damage_during_a_replay_raises_and_the_next_pass_rebuilds(tmp_path):
    path = tmp_path / "cache"
    stream = bm.Stream([np.full(9000, i) for i in range(3)]).cache(path).map(np.max)
    list(stream)
    replay = iter(stream)
    next(replay)
    with path.open("r+b") as file:
        file.seek(100_000)
        file.write(b"damage")
    with pytest.raises(bm.CorruptDataError, match="cache"):
        next(replay)
    with pytest.warns(UserWarning, match="damaged"):
        assert list(stream) == [0, 1, 2]


def test_a_replay_goes_on_when_the_file_is_rebuilt_meanwhile(sound):
    replay = iter(bm.Stream([]).cache(sound, key=1))
    assert next(replay) == "old"
    assert list(bm.Stream(["new"]).cache(sound, key=2)) == ["new"]
    assert list(replay) == ["old"]


@pytest.mark.parametrize("contents", [b"x", b"my notes\n" * 99])
def test_a_file_that_is_no_cache_is_never_overwritten(tmp_path, contents):
    path = tmp_path / "notes.txt"
    filling = iter(bm.Stream(range(3)).cache(path))
    next(filling)
    path.write_bytes(contents)
    for stream in (filling, bm.Stream(range(3)).cache(path)):
        with pytest.raises(FileExistsError, match="not a batchmill cache.*notes.txt"):
            list(stream)
    assert (path.read_bytes(), names(tmp_path)) == (contents, ["notes.txt"])


def test_a_folder_is_no_cache(tmp_path):
    with pytest.raises(FileExistsError, match="not a batchmill cache"):
        list(bm.Stream([1]).cache(tmp_path))


def test_a_cache_of_a_later_version_is_left_alone(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cache_file, "VERSION", 3)
        list(bm.Stream([1]).cache(tmp_path / "cache"))
    with pytest.raises(bm.UnsupportedError, match="version 3"):
        list(bm.Stream([1]).cache(tmp_path / "cache"))


@pytest.mark.parametrize("item", [object(), {1}, np.array([None]), torch.ones(1, device="meta")])
def test_what_only_pickle_could_store_is_refused(tmp_path, item):
    with pytest.raises(TypeError, match="cannot"):
        list(bm.Stream([{"x": item}]).cache(tmp_path / "cache", key=1))
    assert names(tmp_path) == []
