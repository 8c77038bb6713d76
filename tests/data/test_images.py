import io

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageOps

from miner.data.catalog import load_catalog
from miner.data.images import open_image, thumbnail_bytes
from miner.data.limits import MAX_PIXELS
from miner.data.profile import ImageProfile, profile_images
from miner.errors import InputError
from tests.sample_data import run_python

LEVELS = np.array([[20, 90], [160, 230]], np.uint8)


def quadrants(size=(64, 32)):
    return Image.fromarray(LEVELS).resize(size, Image.Resampling.NEAREST)


def levels(image):
    return np.asarray(image.convert("L").resize((2, 2), Image.Resampling.NEAREST), int)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        *[(mode, "PNG") for mode in ("L", "P", "LA", "RGBA")],
        *[("RGB", kind) for kind in ("JPEG", "TIFF", "WEBP", "BMP")],
        *[("CMYK", "JPEG"), ("CMYK", "TIFF"), ("L", "PPM")],
    ],
)
def test_every_mode_and_format_gives_the_same_picture_whatever_its_name(tmp_path, mode, kind):
    quadrants().convert(mode).save(tmp_path / "a.png", kind)
    image = open_image(tmp_path / "a.png")
    assert (image.mode, image.size) == ("RGB", (64, 32))
    assert np.abs(levels(image) - LEVELS).max() <= 3


@pytest.mark.parametrize(("name", "gain"), [("a.png", 257), ("a.tif", 257), ("a.pgm", 257), ("12-bit.png", 16)])
def test_deep_images_are_scaled_and_not_clipped(tmp_path, name, gain):
    Image.fromarray(np.asarray(quadrants()).astype(np.uint16) * gain).save(tmp_path / name)
    assert np.abs(levels(open_image(tmp_path / name)) - LEVELS).max() <= 1


def test_transparent_pixels_are_white(tmp_path):
    Image.new("RGBA", (4, 4), (9, 9, 9, 0)).save(tmp_path / "a.png")
    assert open_image(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)
    assert Image.open(io.BytesIO(thumbnail_bytes(tmp_path / "a.png"))).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_are_in_the_upright_image_at_any_reduction(tmp_path, ending, orientation):
    path, stored = tmp_path / f"a.{ending}", quadrants((320, 160)).convert("RGB")
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    stored.save(path, exif=stored.getexif())
    upright = ImageOps.exif_transpose(stored)
    assert open_image(path).size == upright.size
    assert np.abs(levels(open_image(path)) - levels(upright)).max() <= 3
    top_right = (upright.width / 2, 0, upright.width, upright.height / 2)
    assert np.abs(levels(open_image(path, top_right, at_least=(16, 16))) - levels(upright)[0, 1]).max() <= 3


def test_a_jpeg_is_reduced_but_not_below_the_size_asked_for(tmp_path):
    quadrants((1600, 800)).save(tmp_path / "a.jpg")
    assert open_image(tmp_path / "a.jpg", at_least=(100, 100)).size == (200, 100)
    assert open_image(tmp_path / "a.jpg", (0, 0, 400, 400), at_least=(101, 100)).size == (200, 200)


def test_the_margin_stops_at_the_edge_and_a_box_outside_is_an_error(tmp_path):
    quadrants().save(tmp_path / "a.png")
    assert open_image(tmp_path / "a.png", (20, 0, 40, 10), margin=0.5).size == (40, 15)
    with pytest.raises(InputError, match="outside"):
        open_image(tmp_path / "a.png", (64, 0, 90, 10))


def test_thumbnails_keep_the_shape_and_are_never_enlarged(tmp_path):
    quadrants((1600, 800)).save(tmp_path / "a.jpg")
    assert Image.open(io.BytesIO(thumbnail_bytes(tmp_path / "a.jpg"))).size == (384, 192)
    assert Image.open(io.BytesIO(thumbnail_bytes(tmp_path / "a.jpg", (0, 0, 50, 90)))).size == (50, 90)


@pytest.mark.parametrize("ending", ["jpg", "png"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.7])
def test_a_file_cut_short_is_an_error(tmp_path, ending, kept):
    path = tmp_path / f"a.{ending}"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"a.{ending}"):
        open_image(path)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 20000 %d 255 " % (MAX_PIXELS // 20000 + 1))
    with pytest.raises(InputError, match="limit of 300 megapixels"):
        open_image(tmp_path / "a.pgm")


@pytest.mark.parametrize(
    ("mode", "colour", "grey", "bilevel"),
    [("1", "white", True, True), ("RGB", "gray", True, False), ("RGB", "teal", False, False)],
)
def test_the_profile_gives_the_median_size_and_the_kind(tmp_path, mode, colour, grey, bilevel):
    for width in (10, 50, 900):
        Image.new(mode, (width, 20), colour).save(tmp_path / f"{width}.png")
    (tmp_path / "broken.png").touch()
    assert profile_images(load_catalog(str(tmp_path), labelled=False)) == ImageProfile(50, 20, grey, bilevel)


def test_a_heic_photo_is_read_upright(tmp_path):
    stored = quadrants((128, 64)).convert("RGB")
    stored.getexif()[ExifTags.Base.Orientation] = 6
    pillow_heif.encode("RGB", stored.size, stored.tobytes(), tmp_path / "IMG_1.HEIC", exif=stored.getexif().tobytes())
    ((path, _),) = load_catalog(str(tmp_path), labelled=False).crops()
    assert open_image(path).size == (64, 128)
    assert np.abs(levels(open_image(path)) - np.rot90(LEVELS, -1)).max() <= 4
    assert "HEIF" not in Image.OPEN


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "bmp"])
def test_the_programs_own_limit_on_pixels_neither_applies_nor_changes(tmp_path, monkeypatch, ending):
    quadrants().save(tmp_path / f"a.{ending}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert open_image(tmp_path / f"a.{ending}", (0, 0, 32, 16)).size == (32, 16)
    assert Image.MAX_IMAGE_PIXELS == 10


def test_importing_changes_no_global_setting():
    code = """
import warnings, numpy, PIL.Image
settings = lambda: (PIL.Image.MAX_IMAGE_PIXELS, list(warnings.filters))
before = settings()
import miner.data.images
assert settings() == before
"""
    run_python(code)
