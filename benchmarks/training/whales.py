"""The demo's drawn flukes, in a catalogue whose albums are as uneven as a real one's."""

import numpy as np
from PIL import Image

from miner.data.demo.fluke import draw_fluke
from miner.data.demo.photo import draw_photo
from miner.data.demo.plan import DemoSpec, plan_demo

SIZE = (48, 24)
# Kaggle's 2019 humpbacks with two photos or more have 4.6 on average and 73 at most. So has this power law.
_ALBUM_SIZES, _EXPONENT = np.arange(2, 74), 2.3


def draw_whales(whales: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(n, height, width, 3) pixels, and each photo's whale. As many are near-twins as in the demo."""
    spec = DemoSpec(seed, whales, split_identities=0, wrong_labels=0, duplicates=0)
    rng, weights = np.random.default_rng(seed), _ALBUM_SIZES**-_EXPONENT
    sizes = rng.choice(_ALBUM_SIZES, whales, p=weights / weights.sum())
    photos = []
    for family, size in zip(plan_demo(spec).families, sizes, strict=True):
        fluke = draw_fluke(np.random.default_rng([seed, 1, family]), rng)
        photos += [draw_photo(fluke, rng).resize(SIZE, Image.Resampling.LANCZOS) for _ in range(size)]
    return np.array(photos), np.arange(whales).repeat(sizes)
