import gc

import numpy as np
import pytest
import torch

import batchmill as bm
from support.examples import as_protobuf_reads, example, records_in, write
from support.numbered import run_script


def written(path):
    return [as_protobuf_reads(record) for record in records_in(path.read_bytes())]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (3, [3]),
        (True, [1]),
        (0.5, [0.5]),
        ("é", ["é".encode()]),
        (b"ends in \0", [b"ends in \0"]),
        ([], []),
        ([1, 2.5], [1.0, 2.5]),
        (["a", b"\0"], [b"a", b"\0"]),
        ([np.int8(1), np.uint64(2**63 - 1)], [1, 2**63 - 1]),
        (np.uint8(7), [7]),
        (np.str_("s"), [b"s"]),
        (np.arange(6, dtype=">i2").reshape(2, 3).T, [0, 3, 1, 4, 2, 5]),
        (np.array(["ab", "c"]), [b"ab", b"c"]),
        (np.zeros(0, np.float32), []),
        (torch.tensor([1.5], dtype=torch.bfloat16, requires_grad=True), [1.5]),
        ([[1, 2], [3, 4]], [[1, 2], [3, 4]]),
        ([[1.0], [], [2.0, 3.0]], [[1.0], [], [2.0, 3.0]]),
        ([["a"], ["b", "c"]], [[b"a"], [b"b", b"c"]]),
        (bm.Ragged(np.arange(3), np.array([0, 1, 3])), [[0], [1, 2]]),
    ],
)
def test_a_value_is_written_as_protobuf_reads_it(tmp_path, value, expected):
    with bm.TFRecordWriter(tmp_path / "a") as writer:
        writer.write({"x": value, "left out": None})
        writer.write_batch({"x": [value, value]})
    assert repr(written(tmp_path / "a")) == repr([{"x": expected}] * 3)


def test_a_batch_that_was_read_is_written_back_the_same(tmp_path):
    lists = {"f": [[1.0, 2.0]], "v": [[1], [], [2, 3]], "w": [[b"a"], [b"b", b"c"]]}
    records = [example(lists, n=[n], ids=[300] * n * 50, s=[b"s" * n * 9000]) for n in range(4)]
    batch = bm.TFRecord(write(tmp_path / "a", records))[:]
    with bm.TFRecordWriter(tmp_path / "b") as writer:
        writer.write_batch({name: column[:1] for name, column in batch.items()})
        writer.write_batch({name: column[1:] for name, column in batch.items()})
    assert written(tmp_path / "b") == written(tmp_path / "a")


@pytest.mark.parametrize(
    "batch",
    [
        {"x": [2**63]},
        {"x": [[2**64]]},
        {"x": [1e300]},
        {"x": [1j]},
        {"x": [object()]},
        {"x": [1, "a"]},
        {"x": [[1], 2, [None]]},
        {"x": [[[[1]]]]},
        {"x": [1], "y": [1, 2]},
        {"x": bm.Ragged(np.arange(3), np.array([0, 4]))},
        {"x": bm.Ragged(np.arange(3), np.array([2, 1]))},
    ],
)
def test_what_an_example_cannot_hold_is_refused_and_the_file_stays_whole(tmp_path, batch):
    with bm.TFRecordWriter(tmp_path / "a") as writer:
        with pytest.raises((TypeError, ValueError), match=r"""["']x["']"""):
            writer.write_batch(batch)
        writer.write({"n": 1})
    assert written(tmp_path / "a") == [{"n": [1]}]


def test_the_file_appears_only_when_it_is_closed(tmp_path):
    writer = bm.TFRecordWriter(tmp_path / "a", "gzip")
    writer.write_record(b"first")
    with pytest.raises(FileNotFoundError):
        bm.TFRecord(tmp_path)
    writer.close()
    writer.close()
    assert bm.TFRecord(tmp_path, raw=True)[:]["record"].tolist() == [b"first"]
    with pytest.raises(ValueError, match="closed"):
        writer.write_record(b"late")


def test_an_unfinished_file_leaves_the_old_one_as_it_was(tmp_path):
    path = write(tmp_path / "a", [example(n=[1])])
    with pytest.raises(KeyError), bm.TFRecordWriter(path) as writer:
        writer.write({"n": 2})
        raise KeyError
    assert list(tmp_path.iterdir()) == [path]
    assert written(path) == [{"n": [1]}]


def test_a_writer_that_is_never_closed_finishes_its_file_with_the_mode_it_had(tmp_path):
    path = write(tmp_path / "a", [example(n=[1])])
    path.chmod(0o600)
    bm.TFRecordWriter(path).write({"n": 3})
    gc.collect()
    assert written(path) == [{"n": [3]}]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_whole_number_that_float32_would_change_is_refused(tmp_path):
    with bm.TFRecordWriter(tmp_path / "a") as writer:
        writer.write_batch({"x": [0.1, 1e30, 2.0**24]})
        with pytest.raises(ValueError, match="123456789 becomes 123456792"):
            writer.write_batch({"x": [123456789, 0.5]})
    assert len(written(tmp_path / "a")) == 3


def test_a_path_that_cannot_be_written_is_named_at_once(tmp_path):
    for path, kind in [(tmp_path, IsADirectoryError), (tmp_path / "no" / "a", FileNotFoundError)]:
        with pytest.raises(kind) as error:
            bm.TFRecordWriter(path)
        assert error.value.filename == str(path)


@pytest.mark.parametrize("child", ["sys.exit()", "writer.write({'n': 7})", "writer.close()"])
def test_a_forked_child_neither_doubles_nor_discards_its_parents_records(tmp_path, child):
    script = f"""
        import os, sys
        import batchmill as bm

        with bm.TFRecordWriter(sys.argv[1]) as writer:
            writer.write({{"n": 0}})
            if os.fork() == 0:
                try:
                    {child}
                except RuntimeError as error:
                    print(error)
                sys.exit()
            os.wait()
            writer.write({{"n": 1}})
    """
    printed = run_script(script, tmp_path / "a.tfrecord")
    assert ("before a fork" in printed) == child.startswith("writer")
    assert bm.TFRecord(tmp_path / "a.tfrecord")[:]["n"].tolist() == [0, 1]
