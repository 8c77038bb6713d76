"""Decodes one image: upright, cropped, in 8 bits, and no larger than is needed."""

import io
import math
import struct
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile

from miner.data.digests import file_digest
from miner.data.image_files import UnreadableImage, opened, reading
from miner.errors import InputError

Box = tuple[float, float, float, float]  # x0, y0, x1, y1, in pixels of the upright image
Size = tuple[int, int]  # width, height

THUMBNAIL_SIDE = 384
_SMALL_FILE_BYTES = 24_000
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def open_image(
    path: str | Path, box: Box | None = None, margin: float = 0.0, at_least: Size | None = None
) -> Image.Image:
    """The upright RGB image, cropped to `box`. Given `at_least`, it may come reduced, but not below that size."""
    with opened(path) as file:
        return _decode(file, box, margin, at_least).convert("RGB")


def thumbnail_bytes(path: str | Path, box: Box | None = None, margin: float = 0.0) -> bytes:
    """A JPEG or PNG of the crop that is large enough to judge by eye."""
    return _pixels_and_thumbnail(path, box, margin, (1, 1), 1)[1]


def cache_record(path: str, box: Box | None, margin: float, size: Size, channels: int) -> bytes | str:
    """The file's digest, the crop's raw pixels and its thumbnail or, as text, the reason why it cannot be read."""
    try:
        with reading(path):
            digest = bytes.fromhex(file_digest(path))
        return b"".join((digest, *_pixels_and_thumbnail(path, box, margin, size, channels)))
    except UnreadableImage as error:
        return error.reason


def check_image(path: str, box: Box | None) -> tuple[str, str]:
    """The file's digest, and what is wrong with it, found by the cheapest full decode. One of the two is ""."""
    try:
        with opened(path) as file:
            _decode(file, box, 0.0, (1, 1))
            return file_digest(path), ""
    except UnreadableImage as error:
        return "", error.reason


def _pixels_and_thumbnail(
    path: str | Path, box: Box | None, margin: float, size: Size, channels: int
) -> tuple[bytes, bytes]:
    """From one decode: the crop stretched to `size`, as raw rows of pixels, and its thumbnail."""
    with opened(path) as file:
        is_own_thumbnail = box is None and _is_small_and_plain(file, path)
        image = _decode(file, box, margin, size, longest=THUMBNAIL_SIDE)
        pixels = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=3).convert("L" if channels == 1 else "RGB")
        return pixels.tobytes(), Path(path).read_bytes() if is_own_thumbnail else _thumbnail(image)


def image_size(path: str | Path) -> Size:
    """Of the upright image."""
    with opened(path) as file:
        return _upright_size(file)


def measure_image(path: str | Path, box: Box | None, margin: float) -> tuple[Size, Image.Image]:
    """The crop's full size, and a quickly decoded grey or RGB copy that may be smaller."""
    with opened(path) as file:
        x0, y0, x1, y1 = _region(_upright_size(file), box, margin)
        return (round(x1 - x0), round(y1 - y0)), _decode(file, box, margin, (64, 64))


def _orientation(file: ImageFile.ImageFile) -> int:
    """The EXIF turn still to be made. Pillow turns a TIFF itself."""
    if file.format == "PNG":
        file.load()  # its EXIF may follow the pixels, and damage to those must not be passed over below
    try:
        return 1 if file.format == "TIFF" else int(file.getexif().get(ExifTags.Base.Orientation, 1))
    except SyntaxError, ValueError, TypeError, struct.error:  # damaged metadata does not spoil the picture
        return 1


def _upright_size(file: ImageFile.ImageFile) -> Size:
    return (file.height, file.width) if _orientation(file) in range(5, 9) else file.size


def _region(size: Size, box: Box | None, margin: float) -> Box:
    if box is None or math.isnan(box[0]):
        return 0, 0, *size
    x0, y0, x1, y1 = box
    if x0 >= size[0] or y0 >= size[1] or x1 <= 0 or y1 <= 0:
        raise InputError(f"its box lies outside its {size[0]} x {size[1]} pixels")
    across, down = margin * (x1 - x0), margin * (y1 - y0)
    return max(x0 - across, 0), max(y0 - down, 0), min(x1 + across, size[0]), min(y1 + down, size[1])


def _decode(
    file: ImageFile.ImageFile, box: Box | None, margin: float, at_least: Size | None, longest: int = 0
) -> Image.Image:
    """The grey or RGB crop. A JPEG is decoded at up to an eighth of its size, if that leaves enough pixels."""
    turn = _TURNS.get(_orientation(file))
    full_size = _upright_size(file)
    x0, y0, x1, y1 = _region(full_size, box, margin)
    scale = 1.0
    if at_least:
        needed = max(at_least[0] / (x1 - x0), at_least[1] / (y1 - y0), longest / max(x1 - x0, y1 - y0))
        stored_width = file.width
        if needed <= 0.5 and (
            draft := file.draft(None, (math.ceil(file.width * needed), math.ceil(file.height * needed)))
        ):
            scale = draft[1][2] / stored_width
    image = _eight_bit(file)
    if turn is not None:
        image = image.transpose(turn)
    if (x0, y0, x1, y1) == (0, 0, *full_size):
        return image
    left, top = min(round(x0 * scale), image.width - 1), min(round(y0 * scale), image.height - 1)
    return image.crop((left, top, max(round(x1 * scale), left + 1), max(round(y1 * scale), top + 1)))


def _eight_bit(image: Image.Image) -> Image.Image:
    image.load()
    if image.mode.startswith(("I", "F")):
        return _scaled_to_eight_bits(np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0))
    if image.has_transparency_data:
        # What is stored under transparent pixels is arbitrary; a viewer shows them on white.
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if image.mode in ("L", "RGB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _scaled_to_eight_bits(values: np.ndarray) -> Image.Image:
    """Pillow would clip deep images to white. Sensors often fill only 12 of the 16 bits."""
    peak = float(values.max())
    white = next((level for level in (1, 255, 4095, 65535) if peak <= level), peak)
    return Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))


def _is_small_and_plain(file: ImageFile.ImageFile, path: str | Path) -> bool:
    return (
        max(file.size) <= THUMBNAIL_SIDE
        and file.format in ("JPEG", "PNG")
        and file.mode in ("1", "L", "RGB")
        and _orientation(file) == 1
        and not {"exif", "xmp", "transparency"} & file.info.keys()
        and Path(path).stat().st_size <= _SMALL_FILE_BYTES
    )


def _thumbnail(image: Image.Image) -> bytes:
    is_line_art = image.getcolors(16) is not None
    image = image.copy()
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.HAMMING)
    image.info.clear()  # a CMYK file's colour profile is wrong for the converted pixels
    encoded = io.BytesIO()
    image.save(encoded, "PNG" if is_line_art else "JPEG", quality=80)
    return encoded.getvalue()
