"""Parquet and Arrow in a bucket."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import batchmill as bm
from batchmill.cli.main import main
from support.tables import assert_holds, values_of

TABLE = pa.table({"id": np.arange(9000), "words": [["a", None][: n % 3] for n in range(9000)]})


@pytest.mark.parametrize("published", [False, True])
def test_folders_read_as_local_ones_do(cloud, tmp_path, published):
    for part in (0, 1):
        (folder := tmp_path / f"tables/part={part}").mkdir(parents=True)
        pq.write_table(TABLE, folder / "a.parquet", 4000, write_page_index=bool(part))
    with pa.ipc.new_stream(tmp_path / "a.arrow", TABLE.schema) as out:
        out.write_table(TABLE, 1000)
    cloud.upload(tmp_path)
    for name in ("tables", "a.arrow") * published:
        assert main(["index", cloud.url(name), "--publish"]) == 0
    assert values_of(bm.open(cloud.url("tables"))[:]) == values_of(bm.open(tmp_path / "tables")[:])
    cache = bm.DiskCache(tmp_path / "cache", "1GB")
    assert_holds(bm.open(cloud.url("a.arrow"), disk_cache=cache), TABLE)
    assert_holds(bm.open(cloud.on_the_web(folder / "a.parquet", "a.parquet")), TABLE)
    assert main(["verify", cloud.url("tables")]) == main(["inspect", cloud.url("tables")]) == 0


@pytest.mark.parametrize("page_index", [False, True])
def test_a_rank_fetches_its_share_of_its_columns(cloud, tmp_path, page_index):
    rows = 800_000
    table = pa.table({name: np.random.default_rng(0).random(rows) for name in "abcdef"})
    pq.write_table(table, tmp_path / "a.parquet", use_dictionary=False, write_page_index=page_index)
    url = cloud.upload(tmp_path / "a.parquet", "a.parquet")
    cloud.sent()
    source = bm.Parquet(url, ["b", "e"])
    assert len(source) == rows and cloud.sent() < 300_000
    loader = bm.Loader(source, 1000, shuffle=True, shuffle_window="4MB", rank=1, world_size=4)
    cloud.sent()
    assert sum(len(batch["b"]) for batch in loader.repeat(12)) == 12 * rows // 4
    assert cloud.sent() < 1.3 * 12 * rows * 16 / 4
