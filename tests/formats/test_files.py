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


def test_a_file_beside_the_classes_is_kept_with_a_warning(folder):
    (folder / "stray.jpg").touch()
    with pytest.warns(UserWarning, match="stray.jpg.*label -1"):
        assert bm.Files(folder)[0]["label"] == -1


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
