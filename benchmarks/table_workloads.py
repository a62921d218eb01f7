"""The benchmark's tables and texts. Row groups and pages are their writers' defaults."""

import json
from pathlib import Path
from typing import Any

import numpy as np

_FILES = 4


def _lists(lengths: np.ndarray, values: np.ndarray) -> Any:
    import pyarrow as pa

    return pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()].astype(np.int32), values)


def click_tables(folder: Path, scale: float) -> None:
    """13 floats, 26 integers of 10 to a million values, and 1 to 15 ids: Snappy, and Arrow."""
    import duckdb
    import pyarrow as pa
    import pyarrow.parquet as pq

    count = int(2**20 * scale)
    for number in range(_FILES):
        rng = np.random.default_rng(number)
        columns = {f"dense_{n}": rng.random(count, np.float32) for n in range(13)}
        for n, kinds in enumerate(np.geomspace(10, 1e6, 26)):
            columns[f"cat_{n}"] = (kinds ** rng.random(count)).astype(np.int64)
        lengths = rng.integers(1, 16, count)
        table = pa.table(
            columns | {"ids": _lists(lengths, rng.integers(1 << 24, size=lengths.sum()))}
        )
        pq.write_table(table, folder / f"clicks-{number}.parquet")
        if number < 2:
            with pa.ipc.new_stream(folder / f"clicks-{number}.arrow", table.schema) as out:
                out.write_table(table, 1000)  # As `datasets` does.
    with duckdb.connect(config={"threads": 2, "memory_limit": "2GB"}) as database:
        database.read_parquet(f"{folder}/clicks-*.parquet").to_parquet(f"{folder}/duckdb.parquet")


def token_tables(folder: Path, scale: float) -> None:
    """400,000 lists of int32 with log-normal lengths, 400 at the median, under zstd."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    for number in range(_FILES):
        rng = np.random.default_rng(number)
        lengths = rng.lognormal(6, 1, int(100_000 * scale)).astype(int) + 1
        tokens = (50_000 ** rng.random(lengths.sum(), np.float32)).astype(np.int32)
        table = pa.table({"tokens": _lists(lengths, tokens)})
        pq.write_table(table, folder / f"tokens-{number}.parquet", compression="zstd")


def texts(folder: Path, scale: float) -> None:
    """360,000 documents of about 3 kB in made-up words, with five fields beside them: as JSON
    Lines, plain and in one zstd frame for each file, and as one row group of 1 GB."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    import zstandard

    rng, rows = np.random.default_rng(0), []
    letters = np.array([*"eeeetttaaaooiinnsshhrrdlcumwfgypbvkjxqzé"])
    words = ["".join(rng.choice(letters, size)) for size in rng.integers(2, 10, 50_000)]
    vocabulary = np.array([*words[:30], ".\n", '"so"', *words[30:]], object)
    for number in range(_FILES):
        lines = []
        for length in rng.integers(100, 800, int(90_000 * scale)):
            text = " ".join(vocabulary[(50_000 ** rng.random(length)).astype(int)])
            about = {"id": len(rows), "url": f"https://example.org/{text[:20]}", "language": "en"}
            rows.append({"text": text, **about, "score": rng.random(), "words": int(length)})
            lines.append(json.dumps(rows[-1], ensure_ascii=False) + "\n")
        (folder / f"texts-{number}.jsonl").write_bytes(plain := "".join(lines).encode())
        (folder / f"texts-{number}.jsonl.zst").write_bytes(zstandard.compress(plain))
    pq.write_table(pa.Table.from_pylist(rows), folder / "texts.parquet")


def jpeg_tables(folder: Path, scale: float) -> None:
    """The JPEGs, as `datasets` writes images: in row groups of 100."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    for number in range(_FILES):
        paths = sorted(folder.glob(f"jpegs/*/{number}-*.jpg"), key=lambda path: path.name)
        images = [{"bytes": path.read_bytes(), "path": path.name} for path in paths]
        table = pa.table({"image": images, "label": [len(path.parent.name) for path in paths]})
        pq.write_table(table, folder / f"jpegs-{number}.parquet", 100)


WRITERS = (click_tables, token_tables, texts, jpeg_tables)
