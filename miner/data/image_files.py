"""Opens an image file by its content, and leaves Pillow's settings as the program has them.

Pillow's limit on pixels is below a 200-megapixel phone photo, and it is global. `Image.open` applies it, so the usual
formats are opened through their own classes, under our limit.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from PIL import Image, UnidentifiedImageError
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile

from miner.data.limits import MAX_PIXELS
from miner.errors import InputError

_USUAL_FORMATS = (JpegImageFile, PngImageFile, TiffImageFile, BmpImageFile, PpmImageFile)
_OTHER_FORMATS = ("GIF", "WEBP", "AVIF")
_LARGE_TIFF = threading.Lock()


class UnreadableImage(InputError):
    def __init__(self, path: str | Path, reason: str) -> None:
        super().__init__(f"Cannot read {path}: {reason}.")
        self.reason = reason


@contextmanager
def opened(path: str | Path) -> Iterator[ImageFile]:
    """The file with only its header read. Whatever goes wrong while it is open is an UnreadableImage."""
    with reading(path), Path(path).open("rb") as stream, _identified(stream) as file:
        if file.width * file.height > MAX_PIXELS:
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


def load(file: ImageFile) -> None:
    """Decodes the pixels. For a TIFF Pillow applies its limit again, so that is lifted while a larger one decodes."""
    if file.format == "TIFF":
        with _LARGE_TIFF:
            limit = Image.MAX_IMAGE_PIXELS
            if limit is not None and file.width * file.height > limit:
                Image.MAX_IMAGE_PIXELS = MAX_PIXELS
                try:
                    file.load()
                finally:
                    Image.MAX_IMAGE_PIXELS = limit
    file.load()


def _identified(stream: IO[bytes]) -> ImageFile:
    for kind in _USUAL_FORMATS:
        with suppress(SyntaxError):  # how Pillow says "not this format"
            stream.seek(0)
            return kind(stream)
    with suppress(UnidentifiedImageError):
        return Image.open(stream, formats=_OTHER_FORMATS)
    from pillow_heif import HeifImageFile  # slow to import, and seldom needed

    with suppress(SyntaxError):
        stream.seek(0)
        return HeifImageFile(stream)
    raise UnidentifiedImageError
