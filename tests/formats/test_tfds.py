import json
import pickle
import shutil
import textwrap

import numpy as np
import pytest

import batchmill as bm
from support.numbered import run_script

PREPARE = """
    import os, pickle, sys
    os.environ["NO_GCE_CHECK"] = "true"
    import numpy as np
    import tensorflow_datasets as tfds
    from tensorflow_datasets import features as f

    tfds.core.utils.gcs_utils._is_gcs_disabled = True

    APART = ["nested", "clips", "maybe"]
    SLICES = ["train[:80%]", "train[-30%:]", "train[2:-3]", "train[1shard]+test[:1]", "test+test"]

    class Pets(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            kind = f.ClassLabel(num_classes=5)
            features = {
                "image": f.Image(encoding_format="png"),
                "label": f.ClassLabel(names=["cat", "dög", "big fish"]),
                "name": f.Text(),
                "pose": f.Tensor(shape=(2, 3), dtype=np.float32),
                "depth": f.Tensor(shape=(2, 2), dtype=np.uint16, encoding="bytes"),
                "ok": np.bool_,
                "meta": {"id": np.int32},
                "objects": f.Sequence({"bbox": f.BBoxFeature(), "kind": kind}),
                "words": f.Sequence(f.Text()),
                "nested": f.Sequence(f.Sequence(np.int64)),
                "clips": f.Sequence(f.Video(shape=(None, 2, 2, 3))),
                "hash": np.uint64,
                "packed": f.Tensor(shape=(None, 2), dtype=np.int16, encoding="zlib"),
                "maps": f.Sequence(f.Tensor(shape=(2,), dtype=np.float64, encoding="zlib")),
                "maybe": {
                    "note": f.Text(optional=True),
                    "count": f.Scalar(dtype=np.int32, optional=True),
                    "size": f.Scalar(dtype=np.float32, optional=True),
                },
            }
            return tfds.core.DatasetInfo(builder=self, features=f.FeaturesDict(features))

        def _split_generators(self, manager):
            return {"train": self._generate_examples(12), "test": self._generate_examples(3)}

        def _generate_examples(self, rows):
            box = f.BBox(0.0, 0.25, 0.5, 1.0)
            for n in range(rows):
                yield n, {
                    "image": np.full((4 + n, 5, 3), n, np.uint8),
                    "label": n % 3,
                    "name": f"é{n}",
                    "pose": np.full((2, 3), n / 2, np.float32),
                    "depth": np.full((2, 2), 1000 * n, np.uint16),
                    "ok": n % 2 == 0,
                    "meta": {"id": -n},
                    "objects": [{"bbox": box, "kind": k} for k in range(n % 3)],
                    "words": ["w"] * n,
                    "nested": [[1, n], [2]],
                    "clips": [np.zeros((frames, 2, 2, 3), np.uint8) for frames in (2, 1)],
                    "hash": np.uint64(2**64 - 1 - n),
                    "packed": np.full((1 + n, 2), -n, np.int16),
                    "maps": [np.array([n, k / 3]) for k in range(1 + n % 3)],
                    "maybe": {"note": None, "count": None, "size": None}
                    | ({"note": "a", "count": n, "size": 0.5} if n % 2 else {}),
                }

    builder = Pets(data_dir=sys.argv[1])
    config = tfds.download.DownloadConfig(num_shards=3, try_download_gcs=False)
    builder.download_and_prepare(download_config=config)
    in_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    rows = builder.as_dataset("train", read_config=in_order)
    rows = rows.map(lambda row: {key: row[key] for key in row if key not in APART})
    pickle.dump(list(tfds.as_numpy(rows)), open(sys.argv[1] + "/rows", "wb"))
    slices = {
        split: [row["name"].numpy() for row in builder.as_dataset(split, read_config=in_order)]
        for split in SLICES
    }
    pickle.dump(slices, open(sys.argv[1] + "/slices", "wb"))
"""


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tfds")
    (folder / "prepare.py").write_text(textwrap.dedent(PREPARE))
    run_script("import runpy, sys; runpy.run_path(sys.argv.pop(1))", folder / "prepare.py", folder)
    return folder


@pytest.fixture
def copy(prepared, tmp_path):
    return shutil.copytree(prepared / "pets" / "1.0.0", tmp_path / "copy")


def test_rows_equal_those_that_tfds_reads(prepared):
    source = bm.open(prepared / "pets", split="train")
    assert source.classes == ["cat", "dög", "big fish"]
    assert source.schema["objects/bbox"] == bm.VarLen("float32", shape=4)
    assert source[0]["nested/ragged_row_lengths_0"].tolist() == [2, 1]
    expected = pickle.loads((prepared / "rows").read_bytes())
    for ours, theirs in zip(source.images("image", layout="HWC"), expected, strict=True):
        for outer in ("meta", "objects"):
            theirs |= {f"{outer}/{name}": value for name, value in theirs.pop(outer).items()}
        assert ours["name"] == theirs.pop("name")
        assert ours["words"].tolist() == theirs.pop("words").tolist()
        for name, value in theirs.items():
            np.testing.assert_array_equal(ours[name], value, strict=True)


def test_slices_have_the_rows_that_tfds_gives(prepared):
    for split, names in pickle.loads((prepared / "slices").read_bytes()).items():
        source = bm.TFDS(prepared / "pets", split)
        assert source[:]["name"].tolist() == names
        assert source.classes == ["cat", "dög", "big fish"]


def test_optional_values_follow_the_rule_for_missing_ones(prepared):
    source = bm.TFDS(prepared / "pets", "train")
    batch = source[:]
    there = batch["meta/id"] % 2 == 1
    assert (batch["maybe/note/valid"] == there).all() and (
        batch["maybe/count/valid"] == there
    ).all()
    assert batch["maybe/count"].tolist() == (-batch["meta/id"] * there).tolist()
    assert (np.isnan(batch["maybe/size"]) != there).all()
    with pytest.raises(bm.SchemaError, match='"maybe/count" is missing'):
        source.select(["maybe/count"])[:]


def test_a_list_of_videos_has_its_frames_and_their_counts(prepared):
    row = bm.TFDS(prepared / "pets", "train")[0]
    assert row["clips/ragged_row_lengths_0"].tolist() == [2, 1]
    assert len(row["clips/ragged_flat_values"]) == 3


def test_boxes_move_in_the_format_that_the_folder_states(prepared):
    source = bm.TFDS(prepared / "pets", "train")
    flipped = source.images("image", [bm.images.RandomHorizontalFlip(1)], boxes="objects/bbox")
    assert {tuple(box) for row in flipped for box in row["objects/bbox"]} == {(0, 0, 0.5, 0.75)}


def test_splits_are_joined_and_features_chosen(copy):
    source = bm.TFDS(copy, "test+train", features=["ok", "objects/bbox"])
    assert len(source) == 15
    assert source.schema == {"ok": bm.Fixed("bool"), "objects/bbox": bm.VarLen("float32", shape=4)}
    with pytest.raises(bm.SchemaError, match="no split 'val'.*'test'"):
        bm.TFDS(copy, "val")


def test_the_older_json_and_none_at_all(copy):
    def node(name, **content):
        return {"type": f"tensorflow_datasets.core.features.x.{name}", "content": content}

    boxes = node("FeaturesDict", bbox=node("BBoxFeature"))
    older = node(
        "FeaturesDict",
        label=node("ClassLabel", num_classes=3),
        pose=node("Tensor", shape=[2, 3], dtype="float32"),
        objects=node("Sequence", feature=boxes, length=None),
    )
    (copy / "features.json").write_text(json.dumps(older))
    assert bm.TFDS(copy, "train").schema == {
        "label": bm.Fixed("int64"),
        "objects/bbox": bm.VarLen("float32", shape=4),
        "pose": bm.Fixed("float32", (2, 3)),
    }
    (copy / "features.json").unlink()
    assert bm.TFDS(copy, "train").schema["pose"] == bm.Fixed("float32", 6)


def test_a_folder_that_is_not_whole_is_an_error(copy):
    shard = copy / "pets-train.tfrecord-00001-of-00003"
    shard.write_bytes(b"")
    with pytest.raises(bm.CorruptDataError, match="00001-of-00003: it has 0 records.*says 4"):
        bm.TFDS(copy, "train")
    shard.unlink()
    with pytest.raises(FileNotFoundError, match="00001-of-00003"):
        bm.TFDS(copy, "train")
    info = json.loads((copy / "dataset_info.json").read_text())
    (copy / "dataset_info.json").write_text(json.dumps(info | {"fileFormat": "array_record"}))
    with pytest.raises(bm.UnsupportedError, match="array_record"):
        bm.TFDS(copy, "test")
    (copy / "dataset_info.json").write_text("[1")
    with pytest.raises(bm.CorruptDataError, match="dataset_info.json"):
        bm.TFDS(copy, "test")
