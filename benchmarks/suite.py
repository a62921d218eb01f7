"""Every comparison and its target. To add one, write a function in `cases/` and a line here."""

from collections.abc import Iterator

from benchmarks.cases import (
    arrays,
    cold,
    custom,
    frames,
    growth,
    hdf5,
    images,
    limits,
    loader,
    pools,
    remote,
    sampling,
    scaling,
    streams,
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
IMAGES = ["img-raw", "img-gzip", "img-lzf", "img-auto"]
UNCOMPRESSED = {"sparse-zlib": "sparse", "table": "plain-table"}
UNCOMPRESSED |= dict.fromkeys(IMAGES, "img-raw")
IN_A_BUCKET = ["blobs", "sparse", "img-gzip"]
SOURCES = [*RECORDS, *IMAGES, "fixed", "table", "pools", "ticks", "tar", "decoded"]


def ours(data: Dataset, shuffle: bool = True, threads: int | None = None) -> Run:
    return Run(loader.epochs, data, shuffle=shuffle, threads=threads)


def limit(data: Dataset, threads: int, shuffle: bool = True) -> Run:
    if data.name == "decoded":
        return Run(images.decoder_alone, data, threads=threads)
    if data.window:
        return Run(limits.codec, data, threads=threads)
    if data.name in RECORDS:
        return Run(limits.crc_and_copy, data, shuffle=shuffle, threads=threads)
    return Run(limits.copy, data, shuffle=shuffle, threads=threads)


def _training(data: Data) -> Iterator[Comparison]:
    for name, work, peer in [
        ("sparse", "clicks", "tf.data"),
        ("decoded", "images", "DALI"),
        ("packed", "packed text", "Grain"),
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


def _tfrecord(data: Data) -> Iterator[Comparison]:
    for name, target in zip(RECORDS, [18, 12, 10, 15, 7], strict=True):
        for order, shuffle in ORDERS.items():
            at, mine = f"TFRecord/{name}, {order}", ours(data[name], shuffle)
            headline = f"TFRecord {name} / tf.data" if shuffle and name != "wide" else None
            peer = Run(tfrecord.tf_data, data[name], shuffle=shuffle)
            yield Comparison(f"{at}: tf.data", mine, peer, target, headline=headline)
            if name != "sparse-zlib":  # Which DALI cannot read.
                peer = Run(tfrecord.dali, data[name], shuffle=shuffle)
                yield Comparison(f"{at}: DALI", mine, peer, 4.5)
            if name == "sparse":
                peer = Run(tfrecord.tfrecord_package, data[name], shuffle=shuffle)
                yield Comparison(f"{at}: the tfrecord package", mine, peer, 200)
            if share := {"sparse": 0.35, "blobs": 0.9}.get(name):
                one, best = ours(data[name], shuffle, 1), limit(data[name], 1, shuffle)
                yield Comparison(f"{at}, one thread: limit, CRC and copy", one, best, share)


def _hdf5(data: Data) -> Iterator[Comparison]:
    for name, target in zip(IMAGES, [15, 100, 60, 1000], strict=True):
        at, mine = f"HDF5/{name}, shuffled", ours(data[name])
        peer = Run(hdf5.h5py_rows, data[name])
        headline = f"HDF5 {name} / h5py by row" if name in ("img-raw", "img-gzip") else None
        yield Comparison(f"{at}: h5py row by row", mine, peer, target, headline=headline)
        if name == "img-raw":
            yield Comparison(f"{at}: numpy.take", mine, Run(hdf5.numpy_take, data[name]), 1.5)
            continue
        alone, two = (Run(hdf5.h5py_chunks, data[name], workers=n) for n in (0, 2))
        headline = f"HDF5 {name} / h5py by chunk, in order" if name == "img-gzip" else None
        target = 3.5 if name == "img-gzip" else 2.5
        yield Comparison(f"{at}: h5py by chunk, in order", mine, alone, target, headline=headline)
        yield Comparison(f"{at}: h5py by chunk, in order, two workers", mine, two, 1)


def _pandas(data: Data) -> Iterator[Comparison]:
    for name in ["fixed", "table"]:
        for order, shuffle in ORDERS.items():
            at, mine = f"pandas/{name}, {order}", ours(data[name], shuffle)
            peer = Run(frames.rows_collated, data[name], shuffle=shuffle)
            yield Comparison(f"{at}: read_hdf, rows collated", mine, peer, 50)
            peer = Run(frames.tensors_indexed, data[name], shuffle=shuffle)
            headline = f"pandas {name} / read_hdf, indexed by batch" if shuffle else None
            yield Comparison(f"{at}: read_hdf, by batch", mine, peer, 8, headline=headline)


def _pools(data: Data) -> Iterator[Comparison]:
    many = data["pools"]
    for order, shuffle in ORDERS.items():
        at, mine = f"Pools/{order}", ours(many, shuffle)
        peer = Run(pools.dataloader_per_pool, many, shuffle=shuffle)
        yield Comparison(f"{at}: a DataLoader per pool", mine, peer, 30)
        headline = "200 pools / torch.load(mmap=True)" if shuffle else None
        peer = Run(pools.mapped_and_indexed, many, shuffle=shuffle)
        yield Comparison(f"{at}: torch.load(mmap=True), by batch", mine, peer, 3, headline=headline)
        yield Comparison(f"{at}: limit, copy", mine["rate"], limit(many, 2, shuffle))
        one = ours(data["one-pool"], shuffle)["rate"]
        yield Comparison(f"{at}: one source of the same size", mine, one, 0.9)
    opening, loading = Run(loader.opening, many), Run(pools.torch_load, many)
    yield Comparison("Pools/opening: torch.load of each", opening, loading, 4, unit="files/s")


def _tables(setup: Setup, data: Data) -> Iterator[Comparison]:
    for name in ["clicks", "token-lists"]:
        at, own = f"Tables/{name}", data[name]
        both = ours(own, False), Run(tables.in_order, own)
        yield Comparison(f"{at}, in order: pyarrow or polars", *both, 1.5)
        both, headline = (ours(own), Run(tables.taken, own)), f"Parquet {name} / pyarrow's take"
        yield Comparison(f"{at}, shuffled: pyarrow's take", *both, 3, headline=headline)
        both, headline = (ours(own), Run(tables.streamed, own)), f"Parquet {name} / datasets"
        yield Comparison(f"{at}, shuffled: datasets, streaming", *both, 50, headline=headline)
    both = ours(data["documents"]), Run(tables.codec, data["documents"])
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
    yield Comparison("Text/zstd: limit, zstd", ours(packed), Run(text.zstd_alone, packed), 0.75)
    both = Run(text.tokenising, plain, True), Run(text.tokenising, plain, False)
    yield Comparison("Text/tokenise and save: limit, the tokenizer", *both, 0.9)


def _images(setup: Setup, data: Data) -> Iterator[Comparison]:
    jpegs, tar = data["jpegs"], data["tar"]
    mine = Run(images.ours, jpegs)
    headline = "JPEG training crops / DALI on the CPU"
    peer = Run(images.dali, jpegs, "training")
    yield Comparison("Images/training: DALI", mine, peer, 2.2, headline=headline)
    both = (Run(reader, jpegs, "evaluation") for reader in (images.ours, images.dali))
    yield Comparison("Images/evaluation: DALI", *both, 1.8)
    yield Comparison("Images/training: tf.data", mine, Run(images.tf_data, jpegs), 2)
    both = Run(images.ours, data["folder"]), Run(images.torchvision, data["folder"], "image_folder")
    headline = "JPEG training crops / torchvision's ImageFolder"
    yield Comparison("Images/training, a folder: ImageFolder", *both, 3.5, headline=headline)
    both = Run(images.ours, tar), Run(images.torchvision, tar, "local_webdataset")
    yield Comparison("Images/training, tar: WebDataset", *both, 3.5)
    both = Run(images.ours, jpegs, threads=1), limit(data["decoded"], 1)
    yield Comparison("Images/training, one thread: limit, libjpeg-turbo", *both, 0.85)
    yield Comparison("Images/float32: uint8", Run(images.ours, jpegs, "float32"), mine, 0.85)
    both = Run(images.small_arrays, setup), Run(images.torchvision, jpegs, "small_arrays")
    yield Comparison("Images/32x32 arrays: torchvision", *both, 50)
    for order, shuffle in ORDERS.items():
        at, mine = f"Images/tar undecoded, {order}", ours(tar, shuffle)
        yield Comparison(
            f"{at}: WebDataset", mine, Run(images.webdataset_undecoded, tar, shuffle), 20
        )
        yield Comparison(f"{at}: TFRecord", mine, ours(jpegs, shuffle), 0.9)


def _arrays(data: Data) -> Iterator[Comparison]:
    for name, work, peer, target in [
        ("episodes", "robot episodes", "h5py by sample", 100),
        ("simulations", "simulation windows", "h5py by sample", 5),
        ("volumes", "random patches", "h5py by patch", 8),
        ("molecules", "a group for each molecule", "h5py by sample", 100),
        ("cells", "CSR to dense", "anndata by sorted batch", 10),
    ]:
        both = ours(data[name]), Run(getattr(arrays, name), data[name])
        yield Comparison(f"Arrays/{work}: {peer}", *both, target, headline=f"{work} / {peer}")
    for order, shuffle in ORDERS.items():
        both = ours(data["zarr"]), Run(arrays.tensorstore, data["zarr"], shuffle)
        yield Comparison(f"Arrays/Zarr, shuffled: tensorstore {order}", *both, 20 if shuffle else 1)
    every, tenth = (Run(arrays.opening_groups, data["molecules"], p) for p in ("m*", "m*0"))
    at, notes = "Arrays/opening 100,000 groups", {"{} µs from the index cache": every["again"]}
    times, sizes = ((every[figure], tenth[figure]) for figure in ("first", "bytes"))
    yield Comparison(f"{at}, time for each: 10,000", *times, at_most=1.3, unit="µs", notes=notes)
    yield Comparison(f"{at}, memory for each: 10,000", *sizes, at_most=1.3, unit="B")


def _sampling(setup: Setup, data: Data) -> Iterator[Comparison]:
    for name in ["sparse", "sparse-zlib"]:
        for kind in ["Weighted", "Balanced", "Mix"]:
            both = Run(sampling.drawn, data[name], kind), ours(data[name])
            yield Comparison(f"Sampling/{kind} over {name}: a plain shuffle", *both, 0.8)
    both = (Run(sampling.many_weights, setup, peer) for peer in (False, True))
    at, headline = "Sampling/10 million weights", "Weighted / WeightedRandomSampler"
    yield Comparison(f"{at}: WeightedRandomSampler", *both, 30, headline=headline)

    mine, peer = Run(sampling.packed, data["packed"]), Run(sampling.grain, data["packed"])
    headline = "packed tokens / Grain"
    yield Comparison("Sampling/packs: Grain", mine, peer, 20, unit="tokens/s", headline=headline)
    peer = Run(sampling.unpacked, data["tokens"])
    yield Comparison("Sampling/packs: our own tokens", mine, peer, 0.7, unit="tokens/s")
    yield Comparison("Sampling/packs: padding", mine["padding_percent"], at_most=1, unit="%")
    ten, one = (Run(sampling.planning, setup, rows) for rows in (10_000_000, 1_000_000))
    for figure, unit in {"ns": "ns", "bytes": "B"}.items():
        at = f"Sampling/planning 10 million packed rows, {figure} for each: a million"
        yield Comparison(at, ten[figure], one[figure], at_most=1.3, unit=unit)


def _streams(setup: Setup, data: Data) -> Iterator[Comparison]:
    mine, peer = Run(streams.ready_batch), Run(streams.ready_batch_dataloader)
    yield Comparison("Streams/next() of a ready batch: DataLoader", mine, peer, 3, unit="batches/s")
    for kind, tensors in {"arrays": False, "tensors": True}.items():
        mine, peer = (
            Run(f, setup, tensors=tensors) for f in (streams.rows, streams.rows_in_memory)
        )
        yield Comparison(f"Streams/rows(): {kind} in memory", mine, peer, 1)
    mine, peer = Run(streams.generator, setup), Run(streams.generator_tf_data, setup)
    yield Comparison("Streams/from_generator, prefetch: tf.data", mine, peer, 5, unit="items/s")
    mine, peer = (Run(f, data["img-raw"]) for f in (streams.cache_replay, streams.cache_limit))
    yield Comparison("Streams/cache(path) of img-raw: limit, CRC and copy", mine, peer, 0.7)
    for stages in ["plain", "prefetch", "map", "map, cache"]:
        run, name = Run(streams.overlap, stages), f"Streams/sleeping generator, {stages}: ideal"
        yield Comparison(name, run["ms"], run["ideal_ms"], at_most=1.05, unit="ms")


def _custom(data: Dataset) -> Iterator[Comparison]:
    for order, shuffle in ORDERS.items():
        cython, dtype = Run(custom.cython_parser, data, shuffle=shuffle), ours(data, shuffle)
        yield Comparison(f"Custom formats/Cython parser, {order}: a dtype", cython, dtype, 0.8)


def _every_source(data: Dataset, plain: Dataset) -> Iterator[Comparison]:
    name, two, one = data.name, ours(data), ours(data, threads=1)
    if data.window:
        for order, shuffle in ORDERS.items():
            at, mine = f"Codecs/{name}, {order}: the codec and our own time", ours(data, shuffle)
            codec, own = limit(data, 2), ours(plain, shuffle)
            notes = {"{} of the codec alone": mine / codec}
            yield Comparison(at, mine, codec.then(own), 0.9, notes=notes)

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


def _start(data: Data) -> Iterator[Comparison]:
    mine, numpy = (Run(growth.importing, module)["import_ms"] for module in ("batchmill", "numpy"))
    yield Comparison("Start/import batchmill: import numpy", mine, numpy, at_most=2, unit="ms")
    for name in RECORDS:
        for order, shuffle in ORDERS.items():
            first = Run(loader.first_epoch, data[name], shuffle=shuffle)
            times = first["epoch_ms"], ours(data[name], shuffle)["epoch_ms"]
            at, notes = f"Start/{name}, {order}, no index", {"opening {} ms": first["open_ms"]}
            yield Comparison(f"{at}: a warm epoch", *times, at_most=2.5, unit="ms", notes=notes)


def _link(data: Data) -> Iterator[Comparison]:
    for name in IN_A_BUCKET:
        plain = Run(remote.plain_reads, data[name])
        notes = {"plain ranged reads {} MB/s": plain}
        for order, shuffle in ORDERS.items():
            at, mine = f"Link/{name}, {order}", Run(remote.epochs, data[name], shuffle)
            yield Comparison(
                f"{at}: its total", mine, plain["total"], 0.9, unit="MB/s", notes=notes
            )
            if name == "blobs":
                run = Run(remote.epochs, data[name], shuffle, stalls=True)
                yield Comparison(
                    f"{at}, one request in 100 stalled: none", run, mine, 0.8, unit="MB/s"
                )
                run = Run(remote.epochs, data[name], shuffle, spin=True)
                yield Comparison(
                    f"{at}, the main thread spinning: idle", run, mine, 0.7, unit="MB/s"
                )
            run = Run(remote.one_rank, data[name], shuffle)
            yield Comparison(
                f"{at}, one rank of 8: its share",
                run["mb"],
                run["share_mb"],
                at_most=1.1,
                unit="MB",
            )
        rounds = Run(remote.opening, data[name])["rounds"]
        yield Comparison(f"Link/{name}, opening and listing", rounds, at_most=7, unit="round trips")
        mine, local = (Run(remote.cached, data[name], local=local) for local in (False, True))
        notes = {"{} requests": mine["requests"]}
        yield Comparison(f"Link/{name}, from a DiskCache: local", mine, local, 0.8, notes=notes)
    mine = Run(images.over_the_link, data["tar"], "batchmill")
    for peer, target in {"WebDataset": 2, "LitData": 1}.items():
        theirs = Run(images.over_the_link, data["tar"], peer.lower())
        at, headline = f"Link/images, first epoch: {peer}", f"JPEGs from a bucket / {peer}"
        yield Comparison(at, mine, theirs, target, headline=headline if target > 1 else None)


def _cold(setup: Setup, data: Data) -> Iterator[Comparison]:
    many, few = (Run(images.many_files, setup, files)["ns"] for files in (1_000_000, 100_000))
    yield Comparison(
        "Disk/a million in Files, CPU a row: 100,000", many, few, at_most=1.5, unit="ns"
    )
    many, few = (Run(cold.many_files, setup, files)["ns"] for files in (20_000, 2_000))
    yield Comparison("Disk/20,000 warm files, CPU a row: 2,000", many, few, at_most=1.5, unit="ns")
    for name in ["blobs", "sparse", "img-raw"]:
        at, plain = f"Disk/{name}", Run(cold.plain_read, data[name])
        for order, window in {"in order": None, "in windows": "64MB"}.items():
            mine = Run(cold.epoch, data[name], window)
            yield Comparison(f"{at}, {order}: plain reads", mine, plain, 0.9, unit="MB/s")
        mine, peer = Run(cold.one_rank, data[name]), Run(cold.one_rank_by_pread, data[name])
        yield Comparison(f"{at}, one rank of 32: random pread", mine, peer, 0.9)
        yield Comparison(
            f"{at}, one rank of 32: its pages", mine["mb"], peer["mb"], at_most=1.5, unit="MB"
        )
    for order, limit in {"in order": "direct", "windows": "direct", "uniform": "pread"}.items():
        mine, peer = (Run(cold.larger_than_memory, setup, reader) for reader in (order, limit))
        notes = {"it reads {} times its rows' bytes": mine["read"]}
        yield Comparison(f"Disk/larger than memory, {order}: {limit}", mine, peer, 0.9, notes=notes)


def comparisons(setup: Setup) -> Iterator[Comparison]:
    """In the order to run them: those that empty the page cache come last."""
    data = datasets(setup)
    yield from _training(data)
    yield from _tfrecord(data)
    yield from _hdf5(data)
    yield from _pandas(data)
    yield from _pools(data)
    yield from _tables(setup, data)
    yield from _text(data)
    yield from _images(setup, data)
    yield from _arrays(data)
    yield from _sampling(setup, data)
    yield from _streams(setup, data)
    yield from _custom(data["ticks"])
    for name in SOURCES:
        yield from _every_source(data[name], data[UNCOMPRESSED.get(name, name)])
    yield from _growth(data)
    yield from _scaling(setup)
    yield from _start(data)
    yield from _link(data)
    yield from _cold(setup, data)
