"""Photos of two different synthetic whales that share one planted mark, for checking `explain`."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from miner.data.demo.fluke import WIDTH, draw_fluke
from miner.data.demo.photo import draw_photo

_RADIUS = 24


@dataclass(frozen=True)
class MarkedPhoto:
    photo: Image.Image
    unmarked: Image.Image
    mark: np.ndarray  # (height, width) of bool
    fluke: np.ndarray


def marked_pair(seed: int) -> list[MarkedPhoto]:
    """The mark is a dark spot in a white ring, at the same place on both flukes. Pose, sea and light differ."""
    place = np.random.default_rng(seed)
    centre = WIDTH / 2 + place.choice([-1, 1]) * place.uniform(45, 85), place.uniform(70, 82)
    photos = []
    for whale in (1, 2):
        plain = draw_fluke(np.random.default_rng([seed, whale, 1]), np.random.default_rng([seed, whale, 2]))

        def photograph(fluke: Image.Image, whale: int = whale, outline: Image.Image = plain) -> Image.Image:
            fluke.putalpha(outline.getchannel("A"))
            return draw_photo(fluke, np.random.default_rng([seed, whale, 3]))

        def where_paint_shows(radius: float, plain: Image.Image = plain) -> np.ndarray:
            black, white = (np.asarray(photograph(_with_disc(plain, centre, radius, ink)), int) for ink in (0, 255))
            return (white - black).mean(axis=2) > 40

        marked = _with_disc(_with_disc(plain, centre, _RADIUS, 240), centre, _RADIUS / 2, 20)
        masks = where_paint_shows(_RADIUS), where_paint_shows(WIDTH)
        photos.append(MarkedPhoto(photograph(marked), photograph(plain.copy()), *masks))
    return photos


def _with_disc(fluke: Image.Image, centre: tuple[float, float], radius: float, grey: int) -> Image.Image:
    painted = fluke.copy()
    ImageDraw.Draw(painted).circle(centre, radius, fill=(grey, grey, grey, 255))
    return painted
