"""The whole TFRecord path beside its peers, each in a capped process of its own."""

import functools
import time

import pytest

from benchmarks import capped
from benchmarks.cases import loader, tfrecord
from benchmarks.checksum import same_rows

ROWS = 10_000
READERS = {
    "batchmill": loader.epochs,
    "tf.data": tfrecord.tf_data,
    "tfrecord": tfrecord.tfrecord_package,
}
NAMES = ["sparse", "wide", "tokens", "blobs", "sparse-zlib"]
CASES = [(name, reader) for name in NAMES for reader in ("batchmill", "tf.data")]
CASES += [("sparse", "tfrecord")]

_reported = 0.0


def _clock():
    """Also advances by the times that other processes report, so that those are what is shown."""
    return time.perf_counter() + _reported


@pytest.fixture(scope="module")
def measure(data, tmp_path_factory):
    log = tmp_path_factory.mktemp("peers") / "output.log"

    @functools.cache
    def figures(name, reader):
        found = capped.run(functools.partial(READERS[reader], data[name], shuffle=True), log)
        if "unavailable" in found:
            pytest.skip(found["unavailable"])
        assert "error" not in found, log.read_text()
        return found

    return figures


@pytest.mark.benchmark(timer=_clock)
@pytest.mark.parametrize(("name", "reader"), CASES)
def test_shuffled_rows(benchmark, measure, name, reader):
    benchmark.group = f"{ROWS:,} shuffled rows of {name}"
    figures = measure(name, reader)

    def report():
        global _reported
        _reported += ROWS / figures["rate"]

    benchmark.pedantic(report)
    assert same_rows(measure(name, "batchmill")["rows"], figures["rows"])
