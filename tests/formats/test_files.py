import os
import pickle

import pytest

import batchmill as bm
from support.numbered import write_numbered
from support.pictures import ask_torchvision, encoded, pixels

# In the order of ImageFolder, which sorts classes, then folders as strings, then names.
NAMES = [
    "B/z.jpg",
    "a/10.JPEG",
    "a/9.png",
    "a/x/1.jpg",
    "a/x-y/1.jpg",
    "a/x/deep/1.jpg",
    "a b/1.jpg",
    "é/1.jpg",
]


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(NAMES):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(encoded(pixels(4, 4, seed=seed)))
    return tmp_path


def rows_of(source, folder):
    batch = source[:]
    paths = [os.path.relpath(path, folder) for path in batch["path"].decode()]
    return list(zip(paths, batch["label"].tolist(), strict=True))


def test_rows_and_labels_are_those_of_image_folder(folder, tmp_path_factory):
    (elsewhere := tmp_path_factory.mktemp("linked")).joinpath("1.jpg").write_bytes(b"x")
    (folder / "c").symlink_to(elsewhere)
    script = """
        import json, sys, torchvision
        found = torchvision.datasets.ImageFolder(sys.argv[1])
        print(json.dumps([found.classes, found.samples]))
    """
    classes, samples = ask_torchvision(script, folder)
    source = bm.Files(folder)
    assert source.classes == classes
    assert [[row["path"].decode(), row["label"]] for row in source] == samples


@pytest.mark.parametrize("spelling", ["{}", "{}/", "{}/*", "{}/*/", "{}/**/*.*", "{}/**"])
def test_a_folder_and_its_globs_give_the_same_rows(folder, spelling):
    for side_file in ("README.md", "a/.DS_Store", "a/._9.png", "a/Thumbs.db"):
        (folder / side_file).write_text("x")
    source = bm.Files(spelling.format(folder))
    assert source.classes == ["B", "a", "a b", "é"]
    assert rows_of(source, folder) == list(zip(NAMES, [0, 1, 1, 1, 1, 1, 2, 3], strict=True))
    assert source[:]["data"].tolist() == [(folder / name).read_bytes() for name in NAMES]


def test_extensions_choose_files_and_an_empty_class_keeps_its_number(folder):
    source = bm.Files(folder, [".png", "jpeg"])
    assert rows_of(source, folder) == [("a/10.JPEG", 1), ("a/9.png", 1)]
    with pytest.raises(FileNotFoundError, match="ending in .wav"):
        bm.Files(folder, "wav")


def test_a_flat_folder_has_no_label_and_a_list_keeps_its_order(folder):
    assert list(bm.Files(folder / "B").schema) == ["data", "path"]
    chosen = bm.Files([folder / "é/1.jpg", folder / "B/z.jpg"])
    assert rows_of(chosen, folder) == [("é/1.jpg", 1), ("B/z.jpg", 0)]
    assert chosen.files == [(str(folder / "é/1.jpg"), 1), (str(folder / "B/z.jpg"), 1)]


def touch(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root


def labels(source):
    return source[:]["label"].tolist()


def test_a_file_beside_the_classes_is_left_out_unless_it_may_be_a_row(tmp_path):
    assert labels(bm.Files(touch(tmp_path, "ant/0.png bee/0.png index.csv"))) == [0, 1]
    source = bm.Files(touch(tmp_path, "cover.png"))
    with pytest.raises(bm.SchemaError, match="cover.png lies in no class"):
        source[:]
    assert len(source.select(["data"])[:]["data"]) == 3
    assert labels(bm.Files(tmp_path / "*" / "*")) == [0, 1]


@pytest.mark.parametrize("below", ["", "/images"])
def test_a_split_that_lacks_a_class_needs_the_classes(tmp_path, below):
    touch(
        tmp_path,
        "train/ant/0 train/bee/0 train/cat/0 val/ant/0 val/cat/0 test/all/0".replace(
            "n/", f"n{below}/"
        ).replace("val/", f"val{below}/"),
    )
    train = bm.Files(f"{tmp_path}/train{below}")
    with pytest.raises(bm.SchemaError, match="val.* lacks the classes bee of .*train.*classes="):
        labels(bm.Files(f"{tmp_path}/val{below}"))
    assert labels(bm.Files(f"{tmp_path}/val{below}", classes=train.classes)) == [0, 2]
    with pytest.raises(ValueError, match="classes= lacks the folders 'cat'"):
        bm.Files(f"{tmp_path}/val{below}", classes=["ant"])


def test_numbered_folders_need_the_classes_if_text_would_sort_them_otherwise(tmp_path):
    assert labels(bm.Files(touch(tmp_path, "0/a 1/a 2/a"))) == [0, 1, 2]
    with pytest.raises(bm.SchemaError, match="'10' has the label 2.*classes="):
        labels(bm.Files(touch(tmp_path, "10/a")))
    assert labels(bm.Files(tmp_path, classes=range(11))) == [0, 1, 10, 2]


@pytest.mark.parametrize(
    "names",
    [
        "train/ant/0 val/ant/0",
        "train2017/0 val2017/0 annotations/0",
        "images/train/0 images/test/0",
        "ant/train_0.png ant/test_0.png",
    ],
)
def test_several_splits_are_refused(tmp_path, names):
    with pytest.raises(ValueError, match="several splits"):
        bm.Files(touch(tmp_path, names))


def test_a_train_may_be_a_vehicle(tmp_path):
    assert bm.Files(touch(tmp_path, "car/0 train/0")).classes == ["car", "train"]


def test_folders_with_other_classes_are_numbered_alike_when_joined(tmp_path):
    touch(tmp_path, "a/ant/0 a/cat/0 b/cat/0 b/dog/0")
    both = bm.concat([bm.Files(tmp_path / "a"), bm.Files(tmp_path / "b")])
    assert (both.classes, labels(both)) == (["ant", "cat", "dog"], [0, 1, 1, 2])


def test_a_loop_of_links_is_followed_once_and_a_broken_one_is_reported(folder):
    (folder / "a/x/up").symlink_to(folder)
    (folder / "a/x/self").symlink_to(folder / "a")
    assert len(bm.Files(folder)) == len(NAMES)
    (folder / "a/gone.jpg").symlink_to("nowhere")
    with pytest.raises(FileNotFoundError, match="gone.jpg"):
        bm.Files(folder)
    os.mkfifo(folder / "a/pipe")
    with pytest.warns(UserWarning, match="gone.jpg.* 1 more"):
        assert len(bm.Files(folder, on_error="skip")) == len(NAMES)


def test_relative_paths_survive_a_pickle_and_a_change_of_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    pickled = pickle.dumps(bm.Files("*/*.jpg"))
    monkeypatch.chdir("/")
    expected = {"data": (folder / NAMES[0]).read_bytes(), "path": b"B/z.jpg", "label": 0}
    assert pickle.loads(pickled)[0] == expected


def test_a_file_that_changed_or_went_is_an_error(folder):
    source = bm.Files(folder)
    (folder / NAMES[1]).write_bytes(b"other")
    (folder / NAMES[2]).unlink()
    with pytest.raises(bm.CorruptDataError, match="10.JPEG.*changed"):
        source[1]
    with pytest.raises(FileNotFoundError, match="9.png"):
        list(bm.Loader(source.subset([2]), 1))
    assert source.select(["label"])[2] == {"label": 1}


def test_a_bad_image_names_its_own_file(folder):
    (folder / NAMES[3]).write_text("no image")
    with pytest.raises(bm.CorruptDataError, match="a/x/1.jpg, row 3"):
        list(bm.Loader(bm.Files(folder).images("data"), 8))


def test_open_takes_a_folder_of_media_but_none_of_records(folder, tmp_path_factory):
    assert bm.open(folder).classes == ["B", "a", "a b", "é"]
    assert len(bm.open(folder / "a", extensions=["png"])) == 1
    write_numbered(folder / "B" / "a.tfrecord", 3)
    with pytest.raises(FileNotFoundError, match="No data file"):
        bm.open(folder)
