"""Tells whether two thumbnails show one picture, for runs that recorded no digests."""

import io

import numpy as np
from PIL import Image

# Grey levels, on average, by which another version of Pillow may change a thumbnail.
_SAME_PICTURE = 3


def same_picture(first: bytes, second: bytes) -> bool:
    if first == second:
        return True
    small = [np.asarray(Image.open(io.BytesIO(file)).convert("L").resize((32, 32)), float) for file in (first, second)]
    return bool(np.abs(small[0] - small[1]).mean() < _SAME_PICTURE)
