"""Each step against torchvision on Pillow images, with its parameters fixed and drawn."""

import collections
import pickle
import sys
import types
import zlib

import numpy as np
import pytest
from PIL import Image

import batchmill as bm
from batchmill import images
from support.passes import saved
from support.pictures import ask_torchvision, encoded, pixels, source_of, worst

# Each is written as both libraries take it, with how far any value may differ.
FIXED = {
    'Resize((23, 90), "bicubic")': 1,
    'Resize(17, "bicubic")': 1,
    'Resize((61, 19), "nearest")': 0,
    "Pad((1, 2, 3, 4), 77)": 0,
    'Pad(5, padding_mode="reflect")': 0,
    "ColorJitter(brightness=(1.37, 1.37))": 0,
    "ColorJitter(contrast=(0.41, 0.41))": 0,
    "ColorJitter(contrast=(1.8, 1.8))": 0,
    "ColorJitter(saturation=(1.7, 1.7))": 0,
    "ColorJitter(hue=(0.13, 0.13))": 1,
    "ColorJitter(hue=(-0.4, -0.4))": 1,
    "RandomGrayscale(1)": 0,
    "GaussianBlur(23, 1.9)": 1,
    "GaussianBlur((3, 7), 0.8)": 1,
    "RandomSolarize(100, 1)": 0,
    "RandomRotation((33, 33), fill=9)": 0,
    "RandomRotation((90, 90), expand=True)": 0,
    "RandomRotation((-200, -200), expand=True)": 0,
    'RandomRotation((21, 21), "bilinear", center=(3, 9))': 1,
    'RandomAffine((17, 17), None, (1.2, 1.2), (5, 5, -9, -9), "bicubic")': 1,
    "RandomAffine((0, 0), None, (0.7, 0.7), (11, 11))": 0,
}
PRELUDE = """
    import json, sys
    import numpy as np, torch, torchvision
    from PIL import Image
    from torchvision.transforms import v2
    image = Image.open(sys.argv[1])
"""


def made(step):
    return eval(step, vars(images))


def painted(array, steps, copies=1, **options):
    source = bm.Arrays({"x": np.broadcast_to(array, (copies, *array.shape))})
    view = source.images("x", steps, layout="HWC", **options)
    return next(iter(bm.Loader(view, copies)))["x"]


def stored(tmp_path, array):
    Image.fromarray(array).save(tmp_path / "a.png")
    return tmp_path / "a.png"


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_fixed_steps_give_what_torchvision_does(mode, tmp_path):
    array = np.asarray(Image.fromarray(pixels(40, 54)).convert(mode)).copy()
    array[5:15, 5:15], array[8:11, 3:30] = 255, 0
    script = """
    print(json.dumps([np.asarray(eval(s, vars(v2))(image)).tolist() for s in sys.argv[2:]]))
    """
    expected = ask_torchvision(PRELUDE + script, stored(tmp_path, array), *FIXED)
    found = {
        s: worst(painted(array, made(s), mode=mode)[0], e)
        for s, e in zip(FIXED, expected, strict=True)
    }
    assert {step: error for step, error in found.items() if error > FIXED[step]} == {}


@pytest.mark.parametrize(
    "policy", ["RandAugment(1)", "RandAugment(1, 22, fill=128)", "TrivialAugmentWide(4)"]
)
def test_a_policy_has_torchvisions_outcomes_as_often(policy, tmp_path):
    array = pixels(30, 36) // 2 + 20
    script = """
    import collections, zlib
    step = eval(sys.argv[2], vars(v2))
    torch.manual_seed(0)
    print(json.dumps(collections.Counter(zlib.crc32(step(image).tobytes()) for _ in range(8000))))
    """
    theirs = ask_torchvision(PRELUDE + script, stored(tmp_path, array), policy)
    ours = collections.Counter(str(zlib.crc32(each)) for each in painted(array, made(policy), 8000))
    assert ours.keys() == theirs.keys()
    assert all(abs(ours[key] - count) < 6 * (2 * count) ** 0.5 for key, count in theirs.items())


@pytest.mark.parametrize(
    "step",
    [
        "ColorJitter(0.8, 0.8, 0.8, 0.2)",
        "GaussianBlur(9)",
        "RandomAffine(30, (0.3, 0.1), (0.5, 1.2), 20)",
        "RandomRotation((10, 80))",
        "RandomErasing(0.7, value=255)",
        "RandomApply([RandomGrayscale(0.5), RandomSolarize(90, 0.7)], 0.6)",
    ],
)
def test_a_random_step_has_torchvisions_distribution(step, tmp_path):
    array, count = pixels(20, 30) // np.array([1, 2, 3], np.uint8), 3000
    script = f"""
    step = eval(sys.argv[2], vars(v2))
    torch.manual_seed(0)
    made = np.array([np.asarray(step(image))[2:9, 3:12] for _ in range({count})], float)
    print(json.dumps([made[..., 0].mean((1, 2)).tolist(), made.std((1, 2, 3)).tolist()]))
    """
    theirs = ask_torchvision(PRELUDE + script, stored(tmp_path, array), step)
    part = painted(array, made(step), count)[:, 2:9, 3:12].astype(float)
    for own, other in zip([part[..., 0].mean((1, 2)), part.std((1, 2, 3))], theirs, strict=True):
        # Kolmogorov and Smirnov's distance, with room for rounding.
        marks, own, other = np.sort([*own, *other]), np.sort(own), np.sort(other)
        for one, two in ((own, other), (other, own)):
            assert (one.searchsorted(marks - 0.3) - two.searchsorted(marks)).max() < 0.05 * count


def test_a_compose_is_taken_by_its_attributes_without_torchvision(tmp_path):
    script = """
    def plain(x):
        if isinstance(x, list | torch.nn.ModuleList):
            return list(map(plain, x))
        if not type(x).__module__.startswith("torchvision"):
            return str(x) if isinstance(x, torch.dtype) else x
        own = {"value": x.value} if hasattr(x, "_value_") else vars(x)
        public = {name: plain(value) for name, value in own.items() if name[0] != "_"}
        return {"class": [type(x).__module__, type(x).__name__], **public}

    found = []
    floats = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, True)])
    for T in (torchvision.transforms, v2):
        steps = T.Compose([
            T.Resize(30, T.InterpolationMode.BICUBIC if T is not v2 else "bicubic"),
            T.RandomCrop((36, 44), (1, 2, 3, 4)),
            T.RandomApply([T.ColorJitter(contrast=(1.3, 1.3))], 1),
            floats if T is v2 else T.ToTensor(),
            T.RandomSolarize(0.9, 0),
            T.Normalize([0.4, 0.5, 0.6], [0.5] * 3),
            T.RandomErasing(0, value="random"),
        ])
        found.append([plain(steps), steps(image).tolist()])
    print(json.dumps(found))
    """

    def rebuilt(value):
        if isinstance(value, dict):
            module, name = value.pop("class")
            kind = type(name, (types.SimpleNamespace,), {"__module__": module})
            return kind(**{key: rebuilt(inner) for key, inner in value.items()})
        return list(map(rebuilt, value)) if isinstance(value, list) else value

    array = pixels(45, 60)
    for steps, expected in ask_torchvision(PRELUDE + script, stored(tmp_path, array)):
        view = bm.Arrays({"x": array[None]}).images("x", rebuilt(steps))
        assert np.abs(pickle.loads(pickle.dumps(view))[0]["x"] - expected).max() < 0.02
    assert "torchvision" not in sys.modules
    with pytest.raises(TypeError, match="torchvision's AugMix is not among"):
        painted(array, [rebuilt({"class": ["torchvision.transforms", "AugMix"]})])


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
def test_erasing_after_normalize_is_in_its_units(layout):
    source = bm.Arrays({"x": np.full((200, 40, 40, 3), 255, np.uint8)})
    steps = [images.Normalize(0.5, 0.01), images.RandomErasing(1, value="random")]
    values = source.images("x", steps, layout=layout)[:]["x"]
    noise = values[values < 40]
    assert abs(noise.mean()) < 0.02 and abs(noise.std() - 1) < 0.02
    steps[1] = images.RandomErasing(1, value=(1, 2, 3))
    row = source.images("x", steps, layout=layout)[0]["x"]
    erased = np.moveaxis(row, layout.index("C"), -1).reshape(-1, 3)
    assert {tuple(pixel) for pixel in erased[erased[:, 0] < 40]} == {(1, 2, 3)}


@pytest.mark.parametrize(
    "step",
    [
        images.RandomAffine(40, (0.1, 0.1), (0.8, 1.2), 10),
        images.RandomRotation(180, expand=True),
        images.RandAugment(3),
        images.TrivialAugmentWide(),
        images.RandomApply([images.Pad(9), images.RandomVerticalFlip(), images.GaussianBlur(3)]),
    ],
    ids=lambda step: type(step).__name__,
)
def test_masks_and_boxes_stay_on_their_pixels(step):
    mask = np.zeros((60, 80, 80), np.uint8)
    mask[:, 30:48, 34:44] = 255
    boxes = np.tile([34, 30, 44, 48], (60, 1, 1))
    source = bm.Arrays({"x": mask, "mask": mask, "boxes": boxes})
    steps = [images.RandomHorizontalFlip(), step, images.Resize((96, 96), "nearest")]
    batch = next(
        iter(bm.Loader(source.images("x", steps, mode="L", masks="mask", boxes="boxes"), 60))
    )
    for image, own, ((left, top, right, bottom),) in zip(*batch.values(), strict=True):
        ys, xs = np.nonzero(own)
        if not len(ys):
            continue
        assert (
            left - 2 <= xs.min()
            and xs.max() < right + 2
            and top - 2 <= ys.min()
            and ys.max() < bottom + 2
        )
        if not isinstance(step, images.RandAugment | images.TrivialAugmentWide):
            assert np.allclose(
                [left, top, right, bottom],
                [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1],
                atol=3.5,
            )
            assert np.array_equal(image[0] > 127, own > 0) or isinstance(step, images.RandomApply)


def test_sixteen_bits_stay(tmp_path):
    array = np.random.default_rng(0).integers(0, 2**16, (30, 41), np.uint16)
    files = [encoded(array), encoded(array, "TIFF")]
    source = source_of(tmp_path, image=files)
    assert np.array_equal(source.images("image", mode="I;16")[:]["image"][:, 0], [array] * 2)
    for name, filter in {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}.items():
        steps = [images.Resize((17, 60), name), images.Pad(1, 999), images.Resize((19, 62), name)]
        expected = np.asarray(Image.fromarray(array.astype("f4")).resize((60, 17), filter))
        found = painted(array, steps, mode="I;16")[0, :, :, 0]
        assert found.dtype == np.uint16 and found[0, 0] == 999
        assert np.median(np.abs(found[1:-1, 1:-1] - expected.clip(0, 65535))) <= 1
    assert np.allclose(
        painted(array, images.Normalize(0, 1), mode="I;16")[0, :, :, 0], array / 65535
    )
    with pytest.raises(ValueError, match="RandAugment works on bytes"):
        source.images("image", images.RandAugment(), mode="I;16")


def test_alpha_is_left_alone_by_colours():
    array = pixels(9, 9, 4)
    steps = [
        images.ColorJitter(0.5, 0.5, 0.5, 0.3),
        images.RandomSolarize(9),
        images.RandomGrayscale(),
    ]
    assert (painted(array, steps, 20, mode="RGBA")[..., 3] == array[..., 3]).all()


def test_batches_are_the_same_on_any_threads_and_after_a_resume(tmp_path):
    source = source_of(tmp_path, image=[encoded(pixels(50, 60, seed=n), "JPEG") for n in range(48)])
    steps = [
        images.RandomResizedCrop(32, interpolation="bicubic"),
        images.RandAugment(interpolation="bilinear"),
        images.RandomApply([images.ColorJitter(0.4, 0.4, 0.4, 0.1), images.GaussianBlur(5)]),
        images.Normalize(0.5, 0.2, "float16"),
        images.RandomErasing(value="random"),
    ]

    def loader(threads):
        return bm.Loader(source.images("image", steps), 12, shuffle=True, num_threads=threads)

    one, *others = ([batch["image"] for batch in loader(threads)] for threads in (1, 2, 8))
    assert all(np.array_equal(one, other) for other in others)
    next(iter(first := loader(2)))
    (resumed := loader(1)).load_state_dict(saved(first))
    assert np.array_equal([batch["image"] for batch in resumed], one[1:])
