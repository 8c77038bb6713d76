"""Draws what belongs to one photo of a fluke: its pose, the sea, the light, the spray and the blur."""

from functools import cache

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from miner.data.demo import fluke as flat
from miner.data.demo.noise import ramp, smooth_curve, smooth_field

WIDTH, HEIGHT = SIZE = 288, 144
_SEA_SIZE = 720, 200
_SEAS = 6

# The colours of troughs, crests, the sky and the light on the whale.
_WEATHERS = np.array(
    [
        [(16, 58, 100), (104, 158, 200), (168, 202, 232), (262, 258, 250)],  # clear
        [(48, 66, 80), (158, 174, 184), (204, 210, 216), (232, 238, 246)],  # overcast
        [(18, 70, 78), (112, 168, 170), (190, 214, 222), (246, 254, 250)],  # green coastal water
        [(40, 54, 84), (208, 170, 146), (240, 202, 166), (264, 244, 222)],  # evening
        [(28, 50, 76), (118, 142, 166), (160, 178, 200), (216, 228, 250)],  # shade
    ],
    np.float32,
)
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)


def draw_photo(fluke: Image.Image, rng: np.random.Generator) -> Image.Image:
    blend = rng.uniform(0, 0.4)
    first, second = _WEATHERS[rng.integers(len(_WEATHERS), size=2)]
    trough, crest, sky, light = (first + blend * (second - first)) * rng.uniform(0.85, 1.12)
    sea = _sea(rng, trough, crest)
    photo = sea.copy()
    if rng.random() < 0.4:
        _add_horizon(photo, rng, sky)

    corners = _pose(rng)
    whale = _lit(fluke, rng, light, sky).transform(
        SIZE, Image.Transform.PERSPECTIVE, _warp(corners), Image.Resampling.BILINEAR
    )
    stock_x, stock_y = corners[2:].mean(axis=0)
    sunk = rng.uniform(34, 50) if rng.random() < 0.15 else rng.uniform(6, 34)  # some are caught late in the dive
    waterline = int(min(stock_y - sunk, HEIGHT - 6))
    _add_drips(photo, whale, rng, waterline)
    photo.paste(whale, mask=whale)
    _add_near_water(photo, sea, rng, stock_x, waterline)
    if rng.random() < 0.18:
        _add_mist(photo, rng)

    if rng.random() < 0.45:  # out of focus, or far off and enlarged
        shrink = rng.uniform(0.38, 0.85)
        small = photo.resize((int(WIDTH * shrink), int(HEIGHT * shrink)), Image.Resampling.BILINEAR)
        return small.resize(SIZE, Image.Resampling.BILINEAR)
    return photo.filter(ImageFilter.BoxBlur((rng.uniform(1, 2.2), 0))) if rng.random() < 0.15 else photo


@cache
def _waves(number: int) -> Image.Image:
    """The brightness of a stretch of sea, with waves that shrink into the distance."""
    rng = np.random.default_rng(number)
    width, height = _SEA_SIZE
    size = 2 * width, 4 * height
    chop = 0.5 + number / _SEAS
    flat_sea = sum(
        weight * smooth_field(rng, cells, size)
        for weight, cells in [(0.6, (22, 34)), (0.55 * chop, (70, 110)), (0.4 * chop, (220, 330))]
    )
    distance = 1 / np.linspace(1, 2.6, height)[:, None]
    rows = ((1 - distance) / (1 - distance[-1]) * (size[1] - 1)).astype(int)
    columns = (width + np.linspace(-1, 1, width) * distance * (width - 1)).astype(int)
    brightness = 104 + 36 * np.asarray(flat_sea)[rows, columns] + 70 * (distance - 0.6)
    return Image.fromarray(brightness.clip(0, 255).astype(np.uint8))


def _sea(rng: np.random.Generator, trough: np.ndarray, crest: np.ndarray) -> Image.Image:
    left, top = rng.integers(_SEA_SIZE[0] - WIDTH), rng.integers(_SEA_SIZE[1] - HEIGHT)
    sea = _waves(int(rng.integers(_SEAS))).crop((int(left), int(top), int(left + WIDTH), int(top + HEIGHT)))
    glitter = rng.uniform(0, 110) * ramp(_LEVELS, 0.72, 0.9)
    palette = trough + np.outer(1.35 * _LEVELS**1.3, crest - trough) + glitter[:, None]
    sea.putpalette(palette.clip(0, 255).astype(np.uint8).tobytes())
    return sea.convert("RGB")


def _add_horizon(photo: Image.Image, rng: np.random.Generator, sky: np.ndarray) -> None:
    pen = ImageDraw.Draw(photo)
    horizon = int(rng.integers(14, 60))
    for y in range(0, horizon, 3):
        pen.rectangle((0, y, WIDTH, min(y + 2, horizon)), fill=_colour(sky + 0.6 * (y - horizon) + 12))
    if rng.random() < 0.55:  # a far coast
        hills = horizon - np.maximum(rng.uniform(2, 14) + 7 * smooth_curve(rng, 5, 49) + smooth_curve(rng, 30, 49), 0)
        skyline = np.column_stack([np.linspace(0, WIDTH, 49), hills]).ravel().tolist()
        pen.polygon([0, horizon, *skyline, WIDTH, horizon], fill=_colour(sky * rng.uniform(0.5, 0.78)))


def _colour(values: np.ndarray) -> tuple[int, ...]:
    return tuple(min(max(int(value), 0), 255) for value in values.tolist())


def _lit(fluke: Image.Image, rng: np.random.Generator, light: np.ndarray, sky: np.ndarray) -> Image.Image:
    """Against the sun the pattern dims towards a silhouette, and haze lifts its blacks."""
    exposure = rng.uniform(0.4, 0.65) if rng.random() < 0.12 else rng.uniform(0.8, 1.04)
    haze = rng.uniform(0, 0.4) ** 2
    curves = np.outer(light * exposure * (1 - haze), _LEVELS ** rng.uniform(0.8, 1.25)) + haze * sky[:, None]
    return fluke.point([*curves.clip(0, 255).astype(int).ravel().tolist(), *range(256)])


def _pose(rng: np.random.Generator) -> np.ndarray:
    """Where the flat drawing's corners land in the photo, clockwise from the top left."""
    scale, yaw, roll = rng.uniform(0.73, 0.9), rng.normal(0, 0.3), rng.normal(0, 0.085)
    x = np.array([-1, 1, 1, -1]) * flat.WIDTH / 2
    y = np.array([-1, -1, 1, 1]) * flat.HEIGHT / 2
    nearness = scale / (1 + x * np.sin(yaw) / 520)
    x, y = (x * np.cos(yaw) + y * rng.normal(0, 0.07)) * nearness, y * rng.uniform(0.74, 1.1) * nearness
    x, y = x * np.cos(roll) - y * np.sin(roll), x * np.sin(roll) + y * np.cos(roll)
    return np.column_stack([x - x.mean() + WIDTH / 2 + rng.normal(0, 6), y + HEIGHT / 2 + 4 + rng.normal(0, 4)])


def _warp(corners: np.ndarray) -> list[float]:
    """The perspective transform, as Pillow takes it, from the photo back to the flat drawing."""
    flat_corners = [(0, 0), (flat.WIDTH, 0), (flat.WIDTH, flat.HEIGHT), (0, flat.HEIGHT)]
    equations = []
    for (x, y), (u, v) in zip(corners.tolist(), flat_corners, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    return np.linalg.solve(equations, np.ravel(flat_corners)).tolist()


def _add_drips(photo: Image.Image, whale: Image.Image, rng: np.random.Generator, waterline: int) -> None:
    """Water streams off the fluke. It is drawn first, so that only what falls clear of the edge shows."""
    solid = np.asarray(whale.getchannel("A"))[::-1] > 128
    lowest = HEIGHT - solid.argmax(axis=0)
    pen = ImageDraw.Draw(photo, "RGBA")
    columns = rng.choice(np.flatnonzero(solid.any(axis=0)), rng.choice([0, 12, 70]))
    for x, fall, opacity in zip(
        columns.tolist(), rng.exponential(14, len(columns)), rng.integers(40, 170, len(columns)), strict=True
    ):
        if lowest[x] < waterline:
            pen.line((x, lowest[x] - 1, x, min(lowest[x] + fall, waterline)), fill=(235, 242, 246, int(opacity)))


def _add_near_water(photo: Image.Image, sea: Image.Image, rng: np.random.Generator, x: float, waterline: int) -> None:
    """The sea in front of the tail stock, darkened by its reflection, and the foam and spray around it."""
    top = max(waterline - 22, 0)
    size = WIDTH, HEIGHT - top
    aside = (np.arange(WIDTH, dtype=np.float32) - np.float32(x))[None, :]
    below = np.arange(top - waterline, HEIGHT - waterline, dtype=np.float32)[:, None] + 1.6 * smooth_curve(
        rng, 22, WIDTH
    )
    shadow = 255 - 110 * np.exp(-((aside / 60) ** 2)) * ramp(below, -1, 6)
    near = ImageChops.multiply(sea.crop((0, top, WIDTH, HEIGHT)), _grey(shadow).convert("RGB"))
    photo.paste(near, (0, top), _grey(255 * ramp(below, -1, 1.5)))
    churn = np.exp(-((aside / rng.uniform(28, 80)) ** 2) - ((below - 1) / rng.uniform(3, 10)) ** 2)
    froth = churn * (1 + 0.55 * smooth_field(rng, (110, max(size[1] // 2, 2)), size))
    photo.paste((236, 242, 245), (0, top), _grey(235 * ramp(froth, 0.25, 1.15)))


def _add_mist(photo: Image.Image, rng: np.random.Generator) -> None:
    """A neighbour's blow, drifting across part of the fluke."""
    small = WIDTH // 4, HEIGHT // 4
    across = np.linspace(0, 1, small[0])[None, :] - rng.uniform(0.1, 0.9)
    down = np.linspace(0, 1, small[1])[:, None] - rng.uniform(0.3, 0.7)
    cloud = np.exp(-((across / rng.uniform(0.1, 0.22)) ** 2) - (down / 0.5) ** 2)
    density = 215 * ramp(cloud * (1 + 0.25 * smooth_field(rng, (20, 9), small)), 0.03, 1.1)
    photo.paste((226, 232, 238), mask=_grey(density).resize(SIZE, Image.Resampling.BILINEAR))


def _grey(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(levels.astype(np.uint8))
