"""Compares a source with what another library reads."""

import numpy as np

import batchmill as bm

NUMERIC = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def random_values(rng, dtype, shape):
    """Values that use every byte of their type, and still compress."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        palette = np.frombuffer(rng.bytes(16 * dtype.itemsize), dtype)
    else:
        palette = rng.normal(size=16) + (1j * rng.normal(size=16) if dtype.kind == "c" else 0)
    return palette[rng.integers(0, 16, shape)].astype(dtype)


def plain(value):
    """Nested lists, with text as UTF-8."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.encode() if isinstance(value, str) else value


def assert_column(found, expected):
    if isinstance(found, np.ndarray):
        native = expected.astype(expected.dtype.newbyteorder("="))
        np.testing.assert_array_equal(found, native, strict=True)
        assert found.flags.c_contiguous and found.flags.writeable
    elif expected.ndim > 2:
        assert found.tolist() == plain(expected.reshape(len(expected), np.prod(expected.shape[1:])))
    else:
        assert found.tolist() == plain(expected)


def objects(rows):
    return np.fromiter(rows, object, len(rows))


def assert_reads(source, expected):
    """Whole, by scattered rows and through a shuffling loader, the source gives these arrays."""
    assert list(source.schema) == list(expected)
    (count,) = {len(values) for values in expected.values()}
    assert len(source) == count
    scattered = np.random.default_rng(0).integers(0, max(count, 1), min(3 * count, 100))
    reads = [(rows, source.read(rows)) for rows in (np.arange(count), scattered, scattered[:0])]
    if count:
        loader = bm.Loader(source.with_index("#"), max(7, count // 4), shuffle=True, num_threads=2)
        reads += [(batch["#"], batch) for batch in loader]
    for rows, batch in reads:
        for name, values in expected.items():
            assert_column(batch[name], values[rows])


def fields(name, values):
    """A structured array as the columns that it becomes."""
    if values.dtype.names is None:
        return {name: values}
    inner = (fields(f"{name}/{key}".lstrip("/"), values[key]) for key in values.dtype.names)
    return {key: column for columns in inner for key, column in columns.items()}


def slow_paths(source):
    return source._slow_paths(list(source.schema))
