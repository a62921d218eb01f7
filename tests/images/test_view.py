"""Images under loaders, pools and other views."""

import itertools
import pickle

import numpy as np
import pytest

import batchmill as bm
from batchmill import images
from support.numbered import run_script
from support.pictures import encoded, pixels, source_of

TRAIN = [images.RandomResizedCrop(8), images.RandomHorizontalFlip()]


@pytest.fixture(params=[None, "gzip"])
def stored(request, tmp_path):
    sizes = [(20 + row % 3, 30) for row in range(50)]
    with bm.TFRecordWriter(tmp_path / "a", request.param) as writer:
        for row, size in enumerate(sizes):
            writer.write(
                {"image": encoded(pixels(*size, seed=row), "JPEG"), "n": row, "h": size[0]}
            )
    return bm.TFRecord(tmp_path / "a")


def by_row(batches):
    return {
        n: i.tobytes() for b in batches for n, i in zip(b["n"].tolist(), b["image"], strict=True)
    }


@pytest.mark.parametrize("shuffle", [False, True])
def test_draws_depend_on_the_seed_and_the_epoch_alone(stored, shuffle, either_decoder):
    def loader(size=16, **options):
        return bm.Loader(stored.images("image", TRAIN), size, shuffle=shuffle, **options)

    first = by_row(unbroken := loader(num_threads=1))
    assert len(first) == 50
    assert first == by_row(loader(num_threads=2)) == by_row(loader(7, num_threads=8))
    assert first == by_row(loader().batch_at(step) for step in range(4))
    assert first == by_row(b for r in (0, 1) for b in loader(5, rank=r, world_size=2))
    for other in (by_row(unbroken), by_row(loader(seed=1))):
        assert sum(other[n] == first[n] for n in first) < 3


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_resume_on_other_ranks_draws_the_same(stored, shuffle):
    def loader(size, **options):
        return bm.Loader(stored.images("image", TRAIN), size, shuffle=shuffle, seed=5, **options)

    stopped = loader(10, even=False)
    batches = list(itertools.islice(stopped, 2))
    for rank in range(3):
        resumed = loader(4, rank=rank, world_size=3, even=False)
        resumed.load_state_dict(stopped.state_dict())
        batches += resumed
    assert by_row(batches) == by_row(loader(10))


def test_a_row_draws_anew_each_time_it_comes(stored):
    view = stored.images("image", TRAIN)
    (batch,) = bm.Loader(view.subset([3] * 8), 8)
    reads = [*batch["image"], *view[[3] * 4]["image"], view[3]["image"], view[3]["image"]]
    assert len({image.tobytes() for image in reads}) > 12


def test_several_views_come_of_one_decode(stored):
    steps = {"a": TRAIN, "b": TRAIN, "whole": [images.Resize((4, 6)), images.Normalize(0, 1)]}
    view = stored.images("image", steps)
    assert view.schema == {
        "h": bm.Fixed("int64"),
        "a": bm.Fixed("uint8", (3, 8, 8)),
        "b": bm.Fixed("uint8", (3, 8, 8)),
        "whole": bm.Fixed("float32", (3, 4, 6)),
        "n": bm.Fixed("int64"),
    }
    batch = bm.Loader(view, 50).batch_at(0)
    assert (batch["a"] != batch["b"]).mean() > 0.9
    assert np.array_equal(batch["whole"], stored.images("image", steps["whole"])[:]["image"])
    alone = bm.Loader(view.select({"x": "b", "n": "n"}, {"x": "float32"}), 50).batch_at(0)
    assert np.array_equal(alone["x"], batch["b"])
    assert view.select(["n"])[:]["n"].tolist() == list(range(50))


def test_images_of_several_sizes_need_a_step_or_pools(stored):
    view = stored.images("image")
    assert view.schema["image"].shape == (3, None, None)
    with pytest.raises(bm.SchemaError, match="record 1.*height 21.*height 20.*Resize.*by_column"):
        list(bm.Loader(view, 4))
    renamed = view.select({"x": "image", "h": "h"}).with_index()
    pairs = list(bm.Loader(bm.Pools.by_column(renamed, "h"), 8, shuffle=True))
    assert all(batch["x"].shape[1:] == (3, height, 30) for height, batch in pairs)
    assert sum(len(batch["x"]) for _, batch in pairs) == 50
    with pytest.raises(bm.SchemaError, match="fixes the size"):
        view.select(["image"], "float32")


def test_other_views_work_over_images(stored):
    view = stored.images("image", [images.Resize((4, 4))])
    whole = view[:]["image"]
    joined = bm.concat([view.subset(slice(25, 50)), view.subset(slice(25))])
    assert by_row(bm.Loader(joined, 16, shuffle=True)) == by_row([view[:]])
    clips = bm.Loader(view.windows(3, 20), 3).batch_at(0)["image"]
    assert np.array_equal(clips, [whole[:3], whole[20:23], whole[40:43]])
    assert np.array_equal(pickle.loads(pickle.dumps(view))[:]["image"], whole)
    twice = stored.images("image", [images.Resize((4, 4))], layout="HWC").images("image")
    assert np.array_equal(twice[:]["image"], whole)


def test_a_cache_refuses_to_freeze_draws_and_knows_the_steps(stored, tmp_path):
    with pytest.raises(ValueError, match="frozen=True"):
        bm.Loader(stored.images("image", TRAIN), 8).cache()
    sums = []
    for last in ([], [], [images.Resize(2), images.Resize(4)]):
        view = stored.images("image", [images.Resize((4, 4)), *last])
        sums.append(sum(b["image"].sum() for b in bm.Loader(view, 8).cache(tmp_path / "cache")))
    assert sums[0] == sums[1] != sums[2]


def test_masks_and_boxes_that_do_not_fit_name_their_row(tmp_path):
    image = encoded(pixels(6, 6))
    source = source_of(
        tmp_path, image=[image] * 2, mask=[image, encoded(pixels(5, 6))], box=[[1] * 4, [1] * 3]
    )
    with pytest.raises(bm.SchemaError, match="record 1.*mask.*height 5.*height 6"):
        source.images("image", masks="mask")[:]
    with pytest.raises(bm.SchemaError, match="record 1.*box.*3 numbers"):
        source.images("image", boxes="box")[:]
    with pytest.raises(bm.SchemaError, match="no column 'masks'"):
        source.images("image", masks="masks")


def test_the_example_learns(request):
    script = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    printed = run_script(script, request.config.rootpath / "examples" / "images.py")
    assert float(printed.split()[-1].rstrip("%")) > 80
