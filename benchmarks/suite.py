"""Every comparison and its target. To add one, write a function in `cases/` and a line here."""

from collections.abc import Iterator

from benchmarks.cases import (
    arrays,
    audio,
    cold,
    frames,
    growth,
    handover,
    images,
    limits,
    loader,
    pools,
    remote,
    sampling,
    scaling,
    tables,
    text,
    tfrecord,
    training,
)
from benchmarks.comparison import Comparison, Run
from benchmarks.datasets import Dataset, Setup, datasets

Data = dict[str, Dataset]
ORDERS = {"in order": False, "shuffled": True}
RECORDS = ["sparse", "wide", "tokens", "blobs", "sparse-zlib"]
HEADLINES = [*RECORDS, "fixed", "table", "pools", "img-gzip", "clicks", "token-lists", "json"]
HEADLINES += ["decoded", "clips"]
IN_A_BUCKET = ["blobs", "sparse", "img-gzip", "clicks"]
SOURCES = ["sparse", "blobs", "sparse-zlib", "img-gzip", "fixed", "pools", "tar", "decoded"]
SOURCES += ["clicks", "token-lists", "arrow", "json", "json-zstd", "clips"]


def ours(data: Dataset, shuffle: bool = True, threads: int | None = None) -> Run:
    return Run(loader.epochs, data, shuffle=shuffle, threads=threads)


def limit(data: Dataset, threads: int) -> Run:
    """What bounds a shuffled epoch, done alone."""
    decoders = {
        "decoded": images.decoder_alone,
        "clips": audio.decoder_alone,
        "json-zstd": text.zstd_alone,
        "clicks": tables.codec,
        "token-lists": tables.codec,
        "documents": tables.codec,
    }
    plain = limits.crc_and_copy if data.name in RECORDS else limits.copy
    return Run(decoders.get(data.name, limits.codec if data.window else plain), data, threads)


def _training(data: Data) -> Iterator[Comparison]:
    for name, work, peer in [
        ("sparse", "clicks", "tf.data"),
        ("decoded", "images", "DALI"),
        ("packed", "packed text", "Grain"),
        ("clicks", "Parquet", "pyarrow's take"),
        ("json", "raw text", "a DataLoader"),
    ]:
        mine, theirs, unfed = (
            Run(training.steps, data[name], feeder) for feeder in ("batchmill", "peer", "nothing")
        )
        notes = {
            "waiting {}%": mine["waiting_percent"],
            "the peer's {}%": theirs["waiting_percent"],
            "the model alone {} steps/s": unfed,
        }
        yield Comparison(f"Training/{work}: {peer}", mine, theirs, 1, unit="steps/s", notes=notes)


def _records(data: Data) -> Iterator[Comparison]:
    for name, target in {"sparse": 20, "tokens": 10, "blobs": 15, "sparse-zlib": 8}.items():
        both = ours(data[name]), Run(tfrecord.tf_data, data[name], shuffle=True)
        at, headline = f"Records/TFRecord {name}", f"TFRecord {name} / tf.data"
        yield Comparison(f"{at}: tf.data", *both, target, headline=headline)
    for name in ["sparse", "wide"]:
        both = ours(data[name], threads=1), limit(data[name], 1)
        yield Comparison(f"Records/TFRecord {name}, one thread: limit, CRC and copy", *both, 0.45)
    halves = Run(sampling.mixed, data["sparse"])
    yield Comparison("Records/Mix: a plain shuffle", halves, ours(data["sparse"]), 0.8)


def _arrays(data: Data) -> Iterator[Comparison]:
    both = ours(data["img-gzip"]), limit(data["img-gzip"], 2)
    yield Comparison("Arrays/HDF5 img-gzip: limit, libdeflate", *both, 0.95)
    for name in ["fixed", "table"]:
        both = ours(data[name]), Run(frames.tensors_indexed, data[name])
        at, headline = f"Arrays/pandas {name}", f"pandas {name} / read_hdf"
        yield Comparison(f"{at}: read_hdf, by batch", *both, 8, headline=headline)
    for name, work, peer, target in [
        ("episodes", "robot episodes", "h5py by sample", 1050),
        ("simulations", "simulation windows", "h5py by sample", 12),
        ("volumes", "random patches", "h5py by patch", 7.7),
        ("zarr", "Zarr", "tensorstore", 10.6),
    ]:
        both = ours(data[name]), Run(getattr(arrays, name), data[name])
        yield Comparison(f"Arrays/{work}: {peer}", *both, target, headline=f"{work} / {peer}")
    run = Run(arrays.opening_groups, data["molecules"])
    at = "Arrays/opening 100,000 groups, each"
    notes = {"{} µs from the index cache": run["again"], "libhdf5 alone {} µs": run["h5py"]}
    yield Comparison(at, run["first"], at_most=40, unit="µs", notes=notes)


def _pools(data: Data) -> Iterator[Comparison]:
    many = data["pools"]
    both = ours(many), Run(pools.mapped_and_indexed, many)
    headline = "200 pools / torch.load(mmap=True)"
    yield Comparison("Pools/200: torch.load(mmap=True), by batch", *both, 3, headline=headline)
    both = Run(loader.opening, many), Run(pools.torch_load, many)
    yield Comparison("Pools/opening: torch.load of each", *both, 4, unit="files/s")
    both = Run(handover.ready_batch), Run(handover.ready_batch_dataloader)
    yield Comparison("Pools/next() of a ready batch: DataLoader", *both, 3, unit="batches/s")


def _tables(setup: Setup, data: Data) -> Iterator[Comparison]:
    for name in ["clicks", "token-lists"]:
        at, own = f"Tables/{name}", data[name]
        both = ours(own, False), Run(tables.in_order, own)
        yield Comparison(f"{at}, in order: pyarrow or polars", *both, 1.5)
        both, headline = (ours(own), Run(tables.taken, own)), f"Parquet {name} / pyarrow's take"
        yield Comparison(f"{at}, shuffled: pyarrow's take", *both, 3, headline=headline)
        both, headline = (ours(own), Run(tables.streamed, own)), f"Parquet {name} / datasets"
        yield Comparison(f"{at}, shuffled: datasets, streaming", *both, 50, headline=headline)
    both = ours(data["documents"]), limit(data["documents"], 2)
    yield Comparison("Tables/documents: limit, the codec", *both, 0.85)
    for name in ["documents", "duckdb", "image-tables"]:
        run, at = ours(data[name]), f"Tables/{name}, peak memory: the window"
        yield Comparison(at, run["private_mb"], run["window_mb"], at_most=1.5, unit="MB")
    both = ours(data["arrow"]), Run(tables.mapped, data["arrow"])
    yield Comparison("Tables/Arrow files: datasets", *both, 20, headline="Arrow / datasets")
    times = (Run(tables.filtering, setup, filters)["ms"] for filters in (True, False))
    yield Comparison("Tables/filter: a pass", *times, at_most=1.3, unit="ms")


def _text(data: Data) -> Iterator[Comparison]:
    plain, packed = data["json"], data["json-zstd"]
    both = ours(plain), Run(text.orjson_lines, plain)
    yield Comparison("Text/JSON Lines: orjson", *both, 4, headline="JSON Lines / orjson")
    yield Comparison("Text/zstd: limit, zstd", ours(packed), limit(packed, 2), 0.75)
    both = Run(text.tokenising, plain, True), Run(text.tokenising, plain, False)
    yield Comparison("Text/tokenise and save: limit, the tokenizer", *both, 0.9)


def _images(data: Data) -> Iterator[Comparison]:
    jpegs, folder = data["jpegs"], data["folder"]
    both = Run(images.ours, jpegs, threads=1), limit(data["decoded"], 1)
    yield Comparison("Images/crops, one thread: limit, libjpeg-turbo", *both, 0.9)
    both, headline = (Run(images.ours, jpegs), Run(images.dali, jpegs)), "JPEG crops / DALI"
    yield Comparison("Images/crops: DALI on the CPU", *both, 2.2, headline=headline)
    for name, target in {"DeiT": 3.5, "SimCLR": 6}.items():
        mine = Run(images.ours, folder, name.lower())
        peer = Run(images.torchvision, folder, "image_folder", name.lower())
        headline = f"{name} recipe / torchvision"
        yield Comparison(f"Images/{name}: torchvision", mine, peer, target, headline=headline)
    mine, at = Run(images.ours, data["image-tables"]), "Images/JPEGs in Parquet"
    yield Comparison(f"{at}: datasets", mine, Run(images.torchvision, folder, "hugging_face"), 3)
    yield Comparison(f"{at}: our own tar", mine, Run(images.ours, data["tar"]), 0.9)


def _audio(data: Data) -> Iterator[Comparison]:
    both = Run(audio.ours, data["clips"]), limit(data["clips"], 2)
    yield Comparison("Audio/whole clips: limit, the decoder", *both, 0.9)
    both = Run(audio.ours, data["crops"]), Run(audio.seeking, data["crops"])
    headline = "audio crops / soundfile and soxr"
    yield Comparison("Audio/2 s crops, resampled: soundfile and soxr", *both, 2, headline=headline)


def _every_source(data: Dataset) -> Iterator[Comparison]:
    name, two, one = data.name, ours(data), ours(data, threads=1)

    gains = two / one, limit(data, 2) / limit(data, 1)
    notes = {"one thread {} rows/s": one, "two {} rows/s": two}
    yield Comparison(f"Threads/{name}: the limit's gain", *gains, 0.9, unit="x", notes=notes)

    run = Run(loader.stalls, data)
    notes = {
        "step {} ms": run["step_ms"],
        "inside next() {}%": run["in_next_percent"],
        "longest next() {} ms": run["longest_ms"],
    }
    waiting = run["waiting_percent"]
    yield Comparison(f"Stalls/{name}: time waiting", waiting, at_most=1, unit="%", notes=notes)

    run = Run(loader.beside_python, data)
    fills, spins = (run["spinning_ms"], run["asleep_ms"]), (run["spins_beside"], run["spins_alone"])
    yield Comparison(f"GIL/{name}, filling beside Python: asleep", *fills, at_most=1.2, unit="ms")
    yield Comparison(f"GIL/{name}, Python beside a worker: alone", *spins, 0.9, unit="loops/s")

    peak, allowed = two["private_mb"], two["allowed_mb"]
    yield Comparison(f"Memory/{name}, peak: allowed", peak, allowed, at_most=1, unit="MB")


def _growth(data: Data) -> Iterator[Comparison]:
    iterators = int(10_000 * data["sparse"].setup.scale)
    for name, run in {
        "1,000 epochs": Run(growth.many_epochs, data["sparse"], epochs=1_000),
        "abandoned iterators": Run(growth.abandoned_iterators, data["sparse"], iterators),
    }.items():
        yield Comparison(f"Growth/{name}: memory gained", run["growth_mb"], at_most=4, unit="MB")
    for name in ["sparse", "table"]:
        at = f"Growth/{name}, ten times the data"
        ten, one = (Run(growth.more_data, data[name], copies=copies) for copies in (10, 1))
        yield Comparison(f"{at}: time", ten["epoch_ms"], one["epoch_ms"], at_most=12, unit="ms")
        gained = ten["private_mb"] - one["private_mb"]
        notes = {"peak {} MB": ten["private_mb"], "at the plain size {} MB": one["private_mb"]}
        yield Comparison(f"{at}: memory gained", gained, at_most=16, unit="MB", notes=notes)


def _scaling(setup: Setup) -> Iterator[Comparison]:
    one, many = (Run(scaling.calls, setup, files=files) for files in (1, 256))
    locks, at = (many["locks"], one["locks"]), "Scaling/locks for a batch of 256 files: of one"
    yield Comparison(at, *locks, at_most=1.5, unit="locks")
    for name, run in {"one file": one, "256 files": many}.items():
        at, notes = f"Scaling/system calls for a batch of {name}", {"and {} of stat": run["stats"]}
        yield Comparison(at, run["others"], at_most=0.5, unit="calls", notes=notes)
    times = (Run(scaling.beside_slow_pool, setup, slow=slow)["next_us"] for slow in (True, False))
    yield Comparison(
        "Scaling/next() beside a slow pool: beside a native one", *times, at_most=1.5, unit="µs"
    )
    for call, most in {"split": 8.5, "by_column": 10.5, "files": 0.5}.items():
        peak = Run(scaling.row_tables, setup, call)["bytes"]
        yield Comparison(f"Scaling/{call}: peak memory a row", peak, at_most=most, unit="B")
    peak = Run(scaling.block_tables, setup)["bytes"]
    yield Comparison("Scaling/one rank of 512: peak memory a block", peak, at_most=20, unit="B")


def _cores(data: Data) -> Iterator[Comparison]:
    for name in HEADLINES:
        run, at = (
            Run(scaling.serial_time, data[name]),
            f"Cores/{name}, a batch's work: its serial time",
        )
        notes = {"planner and locks under {} µs": run["planning_us"]}
        yield Comparison(at, run["work_us"], run["serial_us"], 32, unit="µs", notes=notes)


def _start(data: Data) -> Iterator[Comparison]:
    mine, numpy = (Run(growth.importing, module)["import_ms"] for module in ("batchmill", "numpy"))
    yield Comparison("Start/import batchmill: import numpy", mine, numpy, at_most=2, unit="ms")
    for name in [*RECORDS, "clicks", "json"]:
        first = Run(loader.first_epoch, data[name], shuffle=True)
        times = first["epoch_ms"], ours(data[name])["epoch_ms"]
        at, notes = f"Start/{name}, no index", {"opening {} ms": first["open_ms"]}
        yield Comparison(f"{at}: a warm epoch", *times, at_most=2.5, unit="ms", notes=notes)


def _link(data: Data) -> Iterator[Comparison]:
    for name in IN_A_BUCKET:
        at, run = f"Link/{name}", Run(remote.epochs, data[name])
        notes = {"the cores, which the server shares, {}% busy": run["busy_percent"]}
        yield Comparison(f"{at}: its total", run, run["total"], 0.9, unit="MB/s", notes=notes)
        mine, local = (Run(remote.cached, data[name], local=local) for local in (False, True))
        notes = {"{} requests": mine["requests"]}
        yield Comparison(f"{at}, from a DiskCache: local", mine, local, 0.9, notes=notes)
    run = Run(remote.one_rank, data["clicks"], ("dense_0", "cat_20"))
    at = "Link/two Parquet columns, one rank of 8: its share"
    yield Comparison(at, run["mb"], run["share_mb"], at_most=1.2, unit="MB")


def _cold(data: Data) -> Iterator[Comparison]:
    for name in ["blobs", "sparse", "img-raw"]:
        at, plain = f"Disk/{name}", Run(cold.plain_read, data[name])
        for order, window in {"in order": None, "in windows": "64MB"}.items():
            mine = Run(cold.epoch, data[name], window)
            yield Comparison(f"{at}, {order}: plain reads", mine, plain, 0.9, unit="MB/s")


def comparisons(setup: Setup) -> Iterator[Comparison]:
    """In the order to run them: those that empty the page cache come last."""
    data = datasets(setup)
    yield from _training(data)
    yield from _records(data)
    yield from _arrays(data)
    yield from _pools(data)
    yield from _tables(setup, data)
    yield from _text(data)
    yield from _images(data)
    yield from _audio(data)
    for name in SOURCES:
        yield from _every_source(data[name])
    yield from _growth(data)
    yield from _scaling(setup)
    yield from _cores(data)
    yield from _start(data)
    yield from _link(data)
    yield from _cold(data)
