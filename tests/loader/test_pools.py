import pickle
import random
from collections import Counter

import h5py
import numpy as np
import pytest

import batchmill as bm
from support.examples import example, write
from support.numbered import numbered, write_numbered

SCHEDULES = ["interleave", "sequential", "proportional", "longest", "weighted"]


def pools_of(sizes, **options):
    """Pool "a" has rows 0, 1, ..., pool "b" 1000, 1001, ..."""
    sources = {"abcdefg"[i]: numbered(size, 1000 * i) for i, size in enumerate(sizes)}
    return bm.Pools(sources, **options)


def keys_of(pools, batch_size=1, **options):
    return "".join(key for key, _ in bm.Loader(pools, batch_size, **options))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "abcacaca"),
        ({"max_active": 2}, "abacacac"),
        ({"schedule": "sequential"}, "aaaabccc"),
        ({"schedule": "proportional"}, "acabcaca"),
        ({"schedule": "longest"}, "abcabcabcabc"),
        ({"schedule": "weighted", "weights": {"a": 1, "b": 2, "c": 0}}, "babbabba"),
        ({"schedule": "weighted", "weights": [1, 1, 2], "steps": 5}, "cabcc"),
    ],
)
def test_schedules_take_pools_in_their_order(options, expected):
    assert keys_of(pools_of([4, 1, 3], **options)) == expected


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("seed", range(30))
def test_any_pools_on_any_ranks_keep_the_promises(schedule, seed):
    rng = random.Random(seed)
    sizes = rng.choices([0, 1, 2, 9, 30, 77], k=rng.randint(1, 7))
    options = {"schedule": schedule}
    if schedule == "interleave":
        options["max_active"] = rng.randint(1, 4)
    if schedule == "weighted":
        options |= {"weights": [rng.uniform(0.1, 3) for _ in sizes], "steps": 150}
    pools, world = pools_of(sizes, **options), rng.randint(1, 3)
    batch_size = {key: rng.randint(1, 8) for key in pools}
    settings = {"shuffle": seed % 3 > 0, "seed": seed, "world_size": world, "even": True}
    loaders = [bm.Loader(pools, batch_size, rank=rank, **settings) for rank in range(world)]
    shares = [[(key, batch["n"].tolist()) for key, batch in loader] for loader in loaders]

    keys = [key for key, _ in shares[0]]
    for loader, share in zip(loaders, shares, strict=True):
        assert len(loader) == len(share)
        assert [key for key, _ in share] == keys
        for key, rows in share:
            assert {"abcdefg"[row // 1000] for row in rows} == {key}
            assert len(rows) <= batch_size[key]
    steps = {
        key: -(-len(pools[key]) // (world * batch_size[key])) for key in pools if len(pools[key])
    }
    for key, count in steps.items():
        own = [[rows for k, rows in share if k == key] for share in shares]
        for start in range(0, len(own[0]) - count + 1, count):
            one_pass = [
                row for share in own for rows in share[start : start + count] for row in rows
            ]
            assert set(one_pass) == set(pools[key][:]["n"].tolist())
            assert len(one_pass) < len(pools[key]) + world

    if schedule == "weighted":
        weights = {key: w for key, w in zip(pools, options["weights"], strict=True) if key in steps}
        for key, weight in weights.items():
            assert abs(keys.count(key) - 150 * weight / sum(weights.values())) <= 2
    elif schedule == "longest":
        assert Counter(keys) == dict.fromkeys(steps, max(steps.values(), default=0))
    else:
        assert Counter(keys) == steps
        limit = {"sequential": 1, "interleave": options.get("max_active")}.get(schedule, len(sizes))
        for at in range(len(keys)):
            assert len(set(keys[: at + 1]) & set(keys[at:])) <= limit


def test_shuffling_changes_the_order_of_pools_with_the_epoch():
    loader = bm.Loader(pools_of([1] * 7, schedule="sequential"), 1, shuffle=True)
    assert len({"".join(key for key, _ in loader) for _ in range(4)}) == 4


def test_a_pool_that_is_dropped_warns_and_one_that_would_repeat_rows_needs_a_choice():
    with pytest.warns(UserWarning, match="Pool 'b' gives no batch: its 3 rows do not fill"):
        assert keys_of(pools_of([8, 3]), 4, drop_last=True) == "aa"
    assert keys_of(pools_of([0, 1], schedule="longest")) == "b"
    with pytest.raises(ValueError, match="1 rows of pool 'b'.*even="):
        keys_of(pools_of([8, 1]), 2, rank=3, world_size=4)
    assert keys_of(pools_of([8, 1]), 2, rank=3, world_size=4, even=True) == "ab"


def test_pools_may_differ_in_format_and_schema(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((3, 5), np.float32))
    write_numbered(tmp_path / "b.gz", 2, compression="gzip")
    with h5py.File(tmp_path / "c.h5", "w") as file:
        file["x"] = np.ones((1, 7))
    pools = pickle.loads(pickle.dumps(bm.Pools.from_files(tmp_path)))
    found = [(key, {n: c.shape for n, c in batch.items()}) for key, batch in bm.Loader(pools, 4)]
    assert found == [
        (str(tmp_path / "a.npy"), {"data": (3, 5)}),
        (str(tmp_path / "b.gz"), {"n": (2,)}),
        (str(tmp_path / "c.h5"), {"x": (1, 7)}),
    ]


def test_from_files_skips_neighbouring_bad_files(tmp_path):
    for name in "abcdef":
        np.save(tmp_path / f"{name}.npy", np.arange(0 if name == "d" else 100))
    (tmp_path / "b.npy").write_bytes(b"")
    (tmp_path / "c.npy").write_bytes((tmp_path / "c.npy").read_bytes()[:-1])
    (tmp_path / "e.npy").unlink()
    (tmp_path / "e.npy").symlink_to("nowhere")
    with pytest.raises(bm.CorruptDataError, match=r"[bc]\.npy"):
        bm.Pools.from_files(tmp_path)
    with pytest.warns(UserWarning, match=r"Left out .*b\.npy.* and 3 more"):
        weighted = {"schedule": "weighted", "weights": [1, 9, 9, 9, 9, 3]}
        pools = bm.Pools.from_files(tmp_path, on_error="skip", **weighted)
    assert [entry.path[-5] for entry in pools.skipped] == list("bcde")
    assert Counter(key[-5] for key, _ in bm.Loader(pools, 25)) == {"a": 2, "f": 6}


def test_from_files_shows_a_bar_only_when_it_takes_long(tmp_path, capsys, monkeypatch):
    for name in "abc":
        np.save(tmp_path / f"{name}.npy", np.arange(3))
    monkeypatch.setattr("batchmill.base.progress.QUIET_SECONDS", 3600)
    assert len(bm.Pools.from_files(tmp_path)) == 3
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("batchmill.base.progress.QUIET_SECONDS", -1)
    assert len(bm.Pools.from_files(tmp_path, lambda path: bm.Arrays({"x": path}))) == 3
    assert "Opening" in capsys.readouterr().err


@pytest.fixture
def labelled(tmp_path):
    records = [
        example(n=[n], task=[n % 3 - 1], site=[b"yx"[n % 2 :]], ids=[1] * n) for n in range(8)
    ]
    return write(tmp_path / "a", records, "gzip")


def rows_by_key(pools):
    return {key: source[:]["n"].tolist() for key, source in pools.items()}


def test_by_column_has_a_pool_for_each_value(labelled):
    source = bm.TFRecord(labelled)
    by_task = rows_by_key(bm.Pools.by_column(source, "task"))
    assert repr(by_task) == repr({-1: [0, 3, 6], 0: [1, 4, 7], 1: [2, 5]})
    by_site = rows_by_key(bm.Pools.by_column(source, "site"))
    assert list(by_site.items()) == [(b"x", [1, 3, 5, 7]), (b"yx", [0, 2, 4, 6])]
    with pytest.raises(bm.SchemaError, match="one value in each row"):
        bm.Pools.by_column(source, "ids")


def test_by_length_buckets_rows_before_they_are_padded(labelled):
    source = bm.TFRecord(labelled, {"n": None, "ids": bm.VarLen("int64", pad=0)})
    pools = bm.Pools.by_length(source, "ids", [0, 2, 5, 99], schedule="sequential")
    assert rows_by_key(pools) == {1: [0, 1], 2: [2, 3, 4], 3: [5, 6, 7]}
    assert [batch["ids"].shape for _, batch in bm.Loader(pools, 8)] == [(2, 1), (3, 4), (3, 7)]
    with pytest.raises(ValueError, match="must increase"):
        bm.Pools.by_length(source, "ids", [5, 2])


@pytest.fixture
def compressed_pools(tmp_path):
    """40 pools of 10 blocks of 800 bytes."""
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for pool in range(40):
            file.create_dataset(str(pool), data=np.arange(1000), chunks=(100,), compression="gzip")
    return {pool: bm.HDF5(tmp_path / "a.h5", {"n": str(pool)}) for pool in range(40)}


def test_compressed_pools_in_progress_share_one_window(compressed_pools):
    loader = bm.Loader(bm.Pools(compressed_pools), 30, shuffle=True, shuffle_window=8000)
    keys = [key for key, _ in loader]
    assert max(len(set(keys[: at + 1]) & set(keys[at:])) for at in range(len(keys))) == 10
    assert loader.stats()["blocks_decoded"] == 400


def test_more_pools_in_progress_than_fit_are_decoded_again_rather_than_held(compressed_pools):
    pools = bm.Pools(compressed_pools, schedule="proportional")
    with pytest.warns(UserWarning, match="40 pools in progress"):
        loader = bm.Loader(pools, 50, shuffle=True, shuffle_window=8000)
    assert len({(key, n) for key, batch in loader for n in batch["n"].tolist()}) == 40_000
    assert 400 < loader.stats()["blocks_decoded"] <= 800


@pytest.mark.parametrize(
    "options",
    [
        {"schedule": "random"},
        {"schedule": "weighted"},
        {"weights": [1, 1]},
        {"steps": 5},
        {"max_active": 0},
        {"schedule": "longest", "max_active": 1},
        {"schedule": "weighted", "weights": {"a": 1}},
        {"schedule": "weighted", "weights": {"a": 1, "b": 1, "z": 1}},
        {"schedule": "weighted", "weights": [0, 0]},
        {"schedule": "weighted", "weights": [1, float("nan")]},
    ],
)
def test_options_that_mean_nothing_are_refused(options):
    with pytest.raises(ValueError):
        pools_of([1, 1], **options)
