"""What the steps do to pixels, masks and boxes."""

import numpy as np
import pytest
import torch
from PIL import Image

import batchmill as bm
from batchmill import images
from batchmill.torch import Loader
from support.pictures import ask_torchvision, decoded, encoded, pixels, source_of, worst


def applied(steps, image, **options):
    view = bm.Arrays({"image": image[None]}).images("image", steps, layout="HWC", **options)
    return view[0]["image"]


def places_under(steps, sides, rows):
    """For each pixel of each result, the (y, x) that it came from."""
    columns = {
        "image": np.zeros((1, *sides), np.uint8),
        "at": np.stack(np.indices(sides), -1)[None],
    }
    view = bm.Arrays(columns).images("image", steps, masks="at").subset([0] * rows)
    return bm.Loader(view, rows, seed=3).batch_at(0)["at"]


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_resizing_is_within_one_of_pillows(mode):
    random = np.random.default_rng(0)
    for seed in range(150):
        height, width, new_height, new_width = random.integers(1, [200, 200, 80, 80]).tolist()
        image = pixels(height, width, seed=seed)
        expected = Image.fromarray(image).convert(mode).resize((new_width, new_height), 2)
        assert (
            worst(applied([images.Resize((new_height, new_width))], image, mode=mode), expected)
            <= 1
        )


def test_invisible_pixels_do_not_tint_their_neighbours():
    image = np.zeros((8, 8, 4), np.uint8)
    image[:, ::2], image[:, 1::2] = (200, 0, 0, 255), (0, 255, 0, 0)
    expected = Image.fromarray(image).resize((2, 2), 2)
    assert worst(applied([images.Resize((2, 2))], image, mode="RGBA"), expected) <= 2


def test_a_resized_crop_of_a_jpeg_is_pillows_crop_and_resize(tmp_path):
    data = encoded(pixels(60, 90), "JPEG")
    at = bm.Arrays({"at": np.stack(np.indices((60, 90)), -1)[None]})
    steps = [
        images.RandomResizedCrop(96),
        images.RandomHorizontalFlip(),
        images.RandomVerticalFlip(),
    ]
    view = bm.zip(source_of(tmp_path, image=[data]), at).images(
        "image", steps, masks="at", layout="HWC"
    )
    batch = view[[0] * 50]
    for image, places in zip(batch["image"], batch["at"], strict=True):
        (top, left), (bottom, right) = places.min((0, 1)), places.max((0, 1)) + 1
        expected = np.asarray(decoded(data).crop((left, top, right, bottom)).resize((96, 96), 2))
        down, across = np.sign(places[-1, -1] - places[0, 0])
        assert worst(image, expected[::down, ::across]) <= 1


def test_steps_in_any_order_equal_those_steps_one_by_one():
    steps = [
        images.Resize(20),
        images.Resize((13, 40)),
        images.CenterCrop((9, 30)),
        images.RandomHorizontalFlip(1),
        images.RandomVerticalFlip(1),
        images.CenterCrop(25),
    ]
    random = np.random.default_rng(1)
    for seed in range(100):
        chain = [steps[at] for at in random.integers(len(steps), size=4)]
        expected = image = pixels(31, 44, seed=seed)
        for step in chain:
            expected = applied([step], expected)
        assert worst(applied(chain, image), expected) <= 1, chain


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_padding_is_numpys(mode):
    image = pixels(6, 5)
    step = images.RandomCrop((12, 9), (1, 2, 3, 4), fill=7, padding_mode=mode)
    fill = {"constant_values": 7} if mode == "constant" else {}
    assert worst(applied([step], image), np.pad(image, ((2, 4), (1, 3), (0, 0)), mode, **fill)) == 0


def test_a_padded_crop_takes_each_place_equally_often():
    middles = places_under([images.RandomCrop(16, padding=2)], (16, 16), 5000)[:, 8, 8]
    corners, counts = np.unique(middles - 8, axis=0, return_counts=True)
    assert corners.tolist() == [[y, x] for y in range(-2, 3) for x in range(-2, 3)]
    assert 150 < counts.min() <= counts.max() < 250


def test_a_flip_has_its_chance():
    flipped = places_under([images.RandomHorizontalFlip(0.2)], (1, 2), 5000)[:, 0, 0, 1]
    assert 0.18 < flipped.mean() < 0.22


@pytest.mark.parametrize("sides", [(30, 40), (6, 60)])
def test_resized_crops_are_distributed_as_torchvisions(sides):
    script = """
        import sys, torch
        from torchvision.transforms import RandomResizedCrop as Crop
        torch.manual_seed(0)
        image = torch.empty(1, *map(int, sys.argv[1:]))
        print([list(Crop.get_params(image, (0.08, 1), (3 / 4, 4 / 3))) for _ in range(4000)])
    """
    theirs = np.array(ask_torchvision(script, *sides))
    places = places_under([images.RandomResizedCrop(max(sides))], sides, 4000)
    ours = np.hstack([places[:, 0, 0], places[:, -1, -1] + 1 - places[:, 0, 0]])
    limits = np.arange(max(sides) + 1)[:, None, None]
    # Kolmogorov and Smirnov's distance, for each of top, left, height and width.
    assert np.abs((ours <= limits).mean(1) - (theirs <= limits).mean(1)).max() < 0.045


def test_evaluation_gives_torchvisions_sizes_and_pixels(tmp_path):
    for seed, sides in enumerate([(37, 50), (50, 37), (33, 33), (21, 90), (9, 11), (64, 41)]):
        (tmp_path / f"{seed}.png").write_bytes(encoded(pixels(*sides, seed=seed)))
    chains = ["[Resize(20), CenterCrop(17)]", "[Resize(20, max_size=30)]", "[CenterCrop((40, 15))]"]
    script = """
        import glob, sys, numpy, PIL.Image
        from torchvision.transforms import *
        files = [PIL.Image.open(path) for path in sorted(glob.glob(sys.argv[1] + "/*"))]
        print([[numpy.asarray(Compose(eval(c))(f)).tolist() for f in files] for c in sys.argv[2:]])
    """
    for chain, expected in zip(chains, ask_torchvision(script, tmp_path, *chains), strict=True):
        view = bm.Files(tmp_path).images("data", eval(chain, vars(images).copy()), layout="HWC")
        assert max(worst(row["data"], e) for row, e in zip(view, expected, strict=True)) <= 1


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_normalize_scales_each_channel(dtype, layout):
    image, mean, std = pixels(5, 37), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    steps = [images.Normalize(mean, std, dtype)]
    (batch,) = Loader(bm.Arrays({"x": image[None]}).images("x", steps, layout=layout), 1)
    expected = torch.tensor((image / 255 - mean) / std).to(dtype)
    expected = expected.permute(2, 0, 1) if layout == "CHW" else expected
    torch.testing.assert_close(batch["x"][0], expected)


def test_a_reduced_scale_is_used_only_when_asked(tmp_path):
    smooth = Image.fromarray(pixels(20, 25)).resize((500, 400), 3)
    source = source_of(tmp_path, image=[encoded(smooth, "JPEG", quality=95)])
    exact, fast = (source.images("image", [images.Resize(50)], fast=f)[0]["image"] for f in (0, 1))
    assert 0 < np.abs(exact.astype(int) - fast).mean() < 2


def test_a_mask_keeps_its_indices_and_takes_pillows_nearest_pixel(tmp_path):
    mask = Image.fromarray(pixels(23, 31)).quantize(12)
    source = source_of(tmp_path, image=[encoded(pixels(23, 31), "JPEG")], mask=[encoded(mask)])
    for size in [(7, 50), (46, 10), (23, 31)]:
        row = source.images("image", [images.Resize(size)], masks=["mask"])[0]
        assert np.array_equal(row["mask"], mask.resize(size[::-1], 0))


TO_CORNERS = {
    "xyxy": lambda b, w, h: b,
    "xywh": lambda b, w, h: np.r_[b[:2], b[:2] + b[2:]],
    "cxcywh": lambda b, w, h: np.r_[b[:2] - b[2:] / 2, b[:2] + b[2:] / 2],
    "yxyx": lambda b, w, h: b[[1, 0, 3, 2]],
    "tfds": lambda b, w, h: b[[1, 0, 3, 2]] * [w, h, w, h],
    "yolo": lambda b, w, h: np.r_[b[:2] - b[2:] / 2, b[:2] + b[2:] / 2] * [w, h, w, h],
}


@pytest.mark.parametrize("box_format", TO_CORNERS)
def test_boxes_and_masks_stay_on_their_pixels(box_format, tmp_path):
    to_corners = TO_CORNERS[box_format]
    matrix = np.stack([to_corners(unit, 80, 50) for unit in np.eye(4)], 1)
    box = np.linalg.solve(matrix, [20, 10, 50, 35]).astype(np.float32)
    image = np.zeros((50, 80), np.uint8)
    image[10:35, 20:50] = 255
    exif = Image.Exif()
    exif[0x112] = 6
    features = {"image": None, "mask": None, "boxes": bm.VarLen("float32", shape=4)}
    files = [encoded(image), encoded(image, exif=exif)]
    source = source_of(tmp_path, features, image=files, mask=[encoded(image)] * 2, boxes=[box] * 2)
    steps = [images.RandomResizedCrop((90, 120), (0.5, 1)), images.RandomHorizontalFlip()]
    view = source.images(
        "image", steps, mode="L", masks="mask", boxes="boxes", box_format=box_format, exif=True
    )
    batch = view[[0, 1] * 30]
    for painted, mask, (moved,) in zip(batch["image"], batch["mask"], batch["boxes"], strict=True):
        for inside in (painted[0] > 127, mask > 0):
            ys, xs = np.nonzero(inside)
            corners = [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]
            assert np.abs(to_corners(moved, 120, 90) - corners).max() <= 1


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: images.Resize(0), ValueError, "at least 1"),
        (lambda: images.Resize((1, 2, 3)), ValueError, "1 or 2"),
        (lambda: images.Resize(8, "lanczos"), ValueError, "bilinear"),
        (lambda: images.Resize((8, 8), max_size=9), ValueError, "max_size"),
        (lambda: images.CenterCrop(2.5), TypeError, "integer"),
        (lambda: images.RandomCrop(8, padding_mode="wrap"), ValueError, "padding_mode"),
        (lambda: images.RandomResizedCrop(8, scale=(1, 0.1)), ValueError, "least, most"),
        (lambda: images.RandomHorizontalFlip(float("nan")), ValueError, "between"),
        (lambda: images.Normalize(0, 0), ValueError, "std"),
        (lambda: images.Normalize(0, 1, "int8"), ValueError, "floating"),
        (lambda: applied([images.Normalize((0, 0), 1)], pixels(2, 2)), ValueError, "3 channel"),
        (
            lambda: applied([images.Normalize(0, 1), images.Resize(2)], pixels(2, 2)),
            ValueError,
            "last",
        ),
        (lambda: applied([abs], pixels(2, 2)), TypeError, "batchmill.images"),
        (lambda: applied([], pixels(2, 2), mode="BGR"), ValueError, "mode"),
        (lambda: applied([], pixels(3, 8, 8)), bm.SchemaError, "height, width, channels"),
        (lambda: applied([images.RandomCrop(3)], pixels(2, 2)), bm.SchemaError, "pad_if_needed"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(make, error, text):
    with pytest.raises(error, match=text):
        make()
