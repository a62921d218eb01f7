"""Pixels against Pillow's, and what becomes of bytes that are no good image."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo

import batchmill as bm
from batchmill import images
from support.numbered import run_script
from support.pictures import decoded, encoded, pixels, source_of, worst

pytestmark = pytest.mark.usefixtures("either_decoder")

SIZES = [(1, 1), (1, 9), (2, 3), (8, 8), (9, 17), (33, 16), (47, 70)]


def chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


def raw_png(height, width, depth, colour, rows, interlace=0):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def deep_colour(rgb):
    wide = (rgb.astype(">u2") * 256 + 200).astype(">u2")
    return raw_png(*rgb.shape[:2], 16, 2, b"".join(b"\0" + row.tobytes() for row in wide))


def interlaced(rgb):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    parts = [rgb[y::down, x::across] for y, x, down, across in [*passes, (1, 0, 2, 1)]]
    rows = b"".join(b"\0" + row.tobytes() for part in parts if part.size for row in part)
    return raw_png(*rgb.shape[:2], 8, 2, rows, interlace=1)


def in_mode(mode, format="PNG", **options):
    return lambda rgba: encoded(Image.fromarray(rgba).convert(mode), format, **options)


WRITERS = {
    "4:4:4": in_mode("RGB", "JPEG", subsampling=0),
    "4:2:2": in_mode("RGB", "JPEG", subsampling=1),
    "4:2:0": in_mode("RGB", "JPEG", subsampling=2),
    "progressive": in_mode("RGB", "JPEG", progressive=True),
    "restart markers": in_mode("RGB", "JPEG", restart_marker_blocks=2),
    "JPEG of RGB": in_mode("RGB", "JPEG", keep_rgb=True),
    "grey JPEG": in_mode("L", "JPEG"),
    "CMYK": lambda rgba: encoded(Image.fromarray(rgba).copy().convert("CMYK"), "JPEG"),
    "CMYK with black": lambda p: encoded(Image.frombytes("CMYK", p.shape[1::-1], p), "JPEG"),
    "JPEG and more bytes": lambda rgba: in_mode("RGB", "JPEG")(rgba) + b"trailer",
    "PNG": in_mode("RGB"),
    "alpha": in_mode("RGBA"),
    "grey PNG": in_mode("L"),
    "grey and alpha": in_mode("LA"),
    "one bit": in_mode("1"),
    "palette": lambda rgba: encoded(Image.fromarray(rgba[..., :3]).quantize(40)),
    "small palette": lambda rgba: encoded(Image.fromarray(rgba[..., :3]).quantize(4), bits=2),
    "clear colour": lambda p: encoded(Image.fromarray(p[..., :3]).quantize(9), transparency=1),
    "16-bit colour": lambda rgba: deep_colour(rgba[..., :3]),
    "interlaced": lambda rgba: interlaced(rgba[..., :3]),
    "WebP": in_mode("RGB", "WEBP"),
    "lossless WebP": in_mode("RGBA", "WEBP", lossless=True),
    "WebP with alpha": in_mode("RGBA", "WEBP"),
}


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
@pytest.mark.parametrize("kind", WRITERS)
def test_pixels_equal_pillows_whole_and_under_a_crop(kind, tmp_path):
    files = [WRITERS[kind](pixels(*size, 4, seed)) for seed, size in enumerate(SIZES)]
    source = source_of(tmp_path, image=files)
    for mode in ("RGB", "L", "RGBA"):
        for row, data in zip(source.images("image", mode=mode, layout="HWC"), files, strict=True):
            assert worst(row["image"], decoded(data, mode)) == 0

    places = np.stack(np.indices(SIZES[-1]), -1)
    last = bm.zip(source.subset([-1]), bm.Arrays({"at": places[None]}))
    for size in [(1, 1), (5, 20), (30, 7)]:
        crops = last.images("image", [images.RandomCrop(size)], masks="at", layout="HWC")
        batch = crops[[0] * 40]
        whole = np.asarray(decoded(files[-1]))
        assert np.array_equal(batch["image"], whole[batch["at"][..., 0], batch["at"][..., 1]])


def test_16_bit_grey_keeps_its_high_byte_as_an_image_and_all_as_a_mask(tmp_path):
    depth = np.arange(35, dtype=np.uint16).reshape(5, 7) * 1800
    source = source_of(tmp_path, image=[encoded(depth)], depth=[encoded(depth)])
    row = source.images("image", mode="L", masks=["depth"])[0]
    assert np.array_equal(row["image"][0], depth >> 8)
    assert row["depth"].dtype == np.uint16
    assert np.array_equal(row["depth"], depth)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_all_eight_orientations_are_applied_unless_that_is_declined(format, tmp_path):
    files = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        files.append(encoded(pixels(21, 34), format, exif=exif))
    source = source_of(tmp_path, image=files)
    cropped = source.images("image", [images.CenterCrop((10, 12))], exif=True, layout="HWC")
    for row, data in enumerate(files):
        upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
        assert worst(source.images("image", layout="HWC")[row]["image"], upright) == 0
        assert (
            worst(source.images("image", exif=False, layout="HWC")[row]["image"], decoded(data))
            == 0
        )
        top, left = (round((upright.shape[i] - (10, 12)[i]) / 2) for i in (0, 1))
        assert worst(cropped[row]["image"], upright[top : top + 10, left : left + 12]) == 0


def huge_jpeg():
    data = encoded(pixels(8, 8), "JPEG")
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + b"\xfd\xe8" * 2 + data[at + 4 :]


BAD = {
    "cut JPEG": (encoded(pixels(64, 64), "JPEG")[:-300], "cut short"),
    "cut PNG": (encoded(pixels(64, 64))[:-300], "cut short"),
    "cut WebP": (encoded(pixels(64, 64), "WEBP")[:-300], "cut short"),
    "only a start": (b"\xff\xd8\xff", "(JPEG|no image)"),
    "text": (b"<html>404</html>", "no image.*<html>"),
    "nothing": (b"", "no bytes"),
    "huge PNG": (raw_png(100_000, 100_000, 8, 2, b""), "max_pixels"),
    "huge JPEG": (huge_jpeg(), "height of 65000.*max_pixels"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_image_names_its_file_and_row_or_becomes_zeros(kind, tmp_path, capfd):
    data, cause = BAD[kind]
    good = encoded(pixels(64, 64))
    source = source_of(tmp_path, image=[good, data, good], n=[0, 1, 2])
    for steps in ([], [images.CenterCrop(8)]):
        with pytest.raises(bm.CorruptDataError, match=rf"tfrecord, record 1.*image.*{cause}"):
            list(bm.Loader(source.images("image", steps), 3))
        (batch,) = bm.Loader(source.images("image", steps, on_error="zeros").subset([1, 0, 1]), 3)
        assert batch["image/valid"].tolist() == [False, True, False]
        assert batch["n"].tolist() == [1, 0, 1]
        assert [bool(image.any()) for image in batch["image"]] == [False, True, False]
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("ignore:.*Pillow")
def test_other_formats_are_decoded_as_pillow_does(tmp_path):
    files = [encoded(pixels(6, 5), format) for format in ("GIF", "PNG", "BMP", "TIFF", "JPEG")]
    view = source_of(tmp_path, image=files).images("image", layout="HWC")
    (batch,) = bm.Loader(view, 5, num_threads=2)
    assert [worst(*pair) for pair in zip(batch["image"], map(decoded, files), strict=True)] == [
        0
    ] * 5


def test_an_orientation_is_found_wherever_pillow_finds_it(tmp_path):
    exif, xmp = Image.Exif(), b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    exif[0x112] = 6
    raw, text = PngInfo(), PngInfo()
    raw.add_text("Raw profile type exif", f"\nexif\n  32\n{exif.tobytes().hex()}\n", zip=True)
    text.add_itxt("XML:com.adobe.xmp", xmp.decode())
    image = pixels(6, 9)
    files = [encoded(image, format, xmp=xmp) for format in ("JPEG", "WEBP")]
    files += [encoded(image, "PNG", pnginfo=info) for info in (raw, text)]
    view = source_of(tmp_path, image=files).images("image", layout="HWC")
    for row, data in zip(view, files, strict=True):
        upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
        assert upright.shape == (9, 6, 3) and worst(row["image"], upright) == 0


def test_a_turned_image_beside_boxes_needs_a_choice(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    source = source_of(tmp_path, image=[encoded(pixels(6, 9), exif=exif)], box=[[0.0, 0, 1, 1]])
    with pytest.raises(bm.Error, match="record 0.*exif="):
        source.images("image", boxes="box")[0]
    assert source.images("image", boxes="box", exif=False)[0]["image"].shape == (3, 6, 9)


def test_max_pixels_is_the_users_to_set(tmp_path):
    source = source_of(tmp_path, image=[encoded(pixels(10, 10))])
    assert source.images("image", max_pixels=100)[0]["image"].shape == (3, 10, 10)
    with pytest.raises(bm.CorruptDataError, match="max_pixels=99"):
        source.images("image", max_pixels=99)[0]


def test_pillow_is_named_as_a_slow_path(tmp_path, either_decoder):
    loader = bm.Loader(source_of(tmp_path, image=[encoded(pixels(4, 4))]).images("image"), 1)
    assert len(list(loader)) == 1
    expected = ["'image' is decoded by Pillow"] * (either_decoder == "pillow")
    assert loader.stats()["slow_paths"] == expected


def test_images_that_another_program_wrote(corpus):
    source = bm.TFRecord(corpus / "tfrecord" / "tensor2robot_pose_images.tfrecord", ["state/image"])
    for ours, stored in zip(source.images("state/image", layout="HWC"), source, strict=True):
        assert worst(ours["state/image"], decoded(stored["state/image"])) == 0


@pytest.mark.parametrize("first", ["tensorflow", "batchmill"])
def test_tensorflows_own_libjpeg_does_not_get_in_the_way(first, tmp_path, either_decoder):
    if either_decoder == "pillow":
        pytest.skip("Pillow renames its symbols")
    (tmp_path / "a.jpg").write_bytes(data := encoded(pixels(40, 40), "JPEG"))
    script = f"""
        import sys, {first}, tensorflow as tf, batchmill as bm
        tf.io.decode_jpeg(open(sys.argv[1], "rb").read())
        print(bm.Files(sys.argv[1]).images("data")[0]["data"].sum())
    """
    assert int(run_script(script, tmp_path / "a.jpg")) == np.asarray(decoded(data)).sum()
