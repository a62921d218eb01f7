"""Globs and folders are refused when the names show that rows are missing, doubled or mixed."""

import pytest

import batchmill as bm
from support.numbered import write_numbered


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def count(names, paths):
        for name in names.split():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            write_numbered(tmp_path / name, 1)
        return len(bm.open(paths))

    return count


GAP = "t-00000-of-00003 t-00002-of-00003"


@pytest.mark.parametrize(
    ("names", "paths", "says"),
    [
        (GAP, "t-*", "missing: t-00001-of-00003"),
        (GAP, ".", "missing: ./t-00001-of-00003"),
        (GAP, "t-?????-of-00003", "missing: t-00001-of-00003"),
        ("t-00000-of-00002.gz", ["*.gz"], "missing: t-00001-of-00002.gz"),
        ("t-1-of-3 t-3-of-3", "*", r"missing: t-2-of-3\."),
        ("d.tfrecord d.tfrecord.gz", ".", "d.tfrecord.gz looks like a copy"),
        ("a/0 a/1", ["a", "a/*"], "is in both"),
        ("en/t-0-of-2 en/t-1-of-2 fr/t-0-of-2", "*/*", "missing: fr/t-1-of-2"),
        ("t-0-of-1 t-0-of-2 t-1-of-2", "*", "different sets of shards"),
        ("train.rec test.rec", ".", "several splits"),
        ("train/0 validation/0", "**/*", "several splits"),
        ("dataset_info.json d-a.tfrecord-0-of-1 d-b.tfrecord-0-of-1", ".", "several splits"),
    ],
)
def test_a_doubtful_set_is_read_only_as_a_list(rows, names, paths, says):
    with pytest.raises(ValueError, match=says):
        rows(names, paths)
    listed = [name for name in names.split() if not name.endswith(".json")]
    assert rows("", listed) == len(listed)


@pytest.mark.parametrize(
    ("names", "paths", "count"),
    [
        (GAP, GAP.split(), 2),
        (GAP, "t-0000[02]-*", 2),
        (GAP, "t-00000-*", 1),
        ("t-1-of-2 t-2-of-2", "*", 2),
        ("t-1-of-3 t-2-of-3 t-3-of-3", "t-[0-2]-*", 2),
        ("a/t-0-of-2 b/t-1-of-2", ["a", "b"], 2),
        ("t-0-of-2-ab t-1-of-2-cd", "*", 2),
        ("train-0 test-0", ["train-*", "test-*"], 2),
        ("train-0 test-0", "{train,test}*", 2),
        ("test/train-0 test/train-1 test/latest-0", "test", 3),
        ("d-a.tfrecord-0-of-1 d-b.tfrecord-0-of-1", ".", 2),
        ("a a.tfidx a.sha1 MD5SUMS Thumbs.db", ".", 1),
    ],
)
def test_a_whole_set_and_a_plain_choice_are_silent(rows, names, paths, count):
    assert rows(names, paths) == count


@pytest.mark.parametrize(
    "stray", ["_temporary/0/a", "beam-temp-out-1f/a", "1.0.0.incompleteX1/a", "a._COPYING_"]
)
def test_uncommitted_output_is_an_error_until_the_job_has_succeeded(rows, stray):
    for paths in ("job", "job/**/*"):
        with pytest.raises(ValueError, match="uncommitted"):
            rows(f"job/a job/{stray}", paths)
    assert rows("job/_SUCCESS", "job/**/*") == 1
    assert rows("", f"job/{stray[:-1]}[{stray[-1]}]" if "/" in stray else f"job/{stray}") == 1
