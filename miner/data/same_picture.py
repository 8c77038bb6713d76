"""Tells whether two thumbnails show one picture, for runs that recorded no digests."""

import io

import numpy as np
from PIL import Image

# The most grey levels by which saving a picture again changes a small copy of it.
_SAME_PICTURE = 12


def same_picture(first: bytes, second: bytes) -> bool:
    if first == second:
        return True
    small = [np.asarray(Image.open(io.BytesIO(file)).convert("L").resize((32, 32)), float) for file in (first, second)]
    return bool(np.abs(small[0] - small[1]).max() <= _SAME_PICTURE)
