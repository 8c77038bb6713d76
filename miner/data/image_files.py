"""Opens an image file by its content, and leaves Pillow's settings as the program has them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from PIL import Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from miner.data.limits import MAX_PIXELS
from miner.errors import InputError

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "AVIF")
_PILLOW_LIMIT = threading.RLock()


class UnreadableImage(InputError):
    def __init__(self, path: str | Path, reason: str) -> None:
        super().__init__(f"Cannot read {path}: {reason}.")
        self.reason = reason


@contextmanager
def opened(path: str | Path) -> Iterator[ImageFile]:
    """The file with only its header read. Whatever goes wrong while it is open is an UnreadableImage."""
    with reading(path):
        with _without_pillows_limit() as limit:
            file = _identified(path)
        pixels = file.width * file.height
        with file, _without_pillows_limit() if limit and pixels > limit else nullcontext():
            if pixels > MAX_PIXELS:
                raise InputError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels")
            yield file


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise UnreadableImage(path, "the file is missing") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage(path, "it is not an image in a known format") from error
    except Exception as error:  # decoders report damage with errors of many types
        reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".") or repr(error)
        raise UnreadableImage(path, reason) from error


@contextmanager
def _without_pillows_limit() -> Iterator[int | None]:
    """Its limit on pixels is below a 200-megapixel phone photo. It is global, so it is lifted as briefly as can be."""
    with _PILLOW_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield limit
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _identified(path: str | Path) -> ImageFile:
    with suppress(UnidentifiedImageError):
        return Image.open(path, formats=_FORMATS)
    from pillow_heif import HeifImageFile  # used directly, as registering it would change the program's Image.open

    with suppress(SyntaxError):  # how a Pillow plugin says "not this format"
        return HeifImageFile(path)
    raise UnidentifiedImageError
