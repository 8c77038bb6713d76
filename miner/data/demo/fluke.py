"""Draws what belongs to a whale: the underside of its fluke, flat on, with a transparent background."""

import numpy as np
from PIL import Image, ImageDraw

from miner.data.demo.noise import ramp, smooth_curve, smooth_field

WIDTH, HEIGHT = SIZE = 320, 176
_FINE = 2  # outlines and scars are drawn this many times larger, to smooth their edges
_HALF_SPAN = 152
_EDGE_POINTS = 120
_BLACK, _WHITE, _RUST = np.array([(30, 32, 38), (236, 233, 224), (205, 160, 80)], np.float32)

# Across runs from -1 at one tip to 1 at the other; down is in pixels.
_ACROSS = ((np.arange(WIDTH, dtype=np.float32) - WIDTH / 2 + 0.5) / _HALF_SPAN)[None, :]
_DOWN = np.arange(HEIGHT, dtype=np.float32)[:, None]


def draw_fluke(family: np.random.Generator, own: np.random.Generator) -> Image.Image:
    """`family` gives the build and the broad pattern, which near-twins share; `own` gives notches and marks."""
    span, trailing, leading = _edges(family, own)
    top, bottom = (np.interp(_ACROSS, span, edge).astype(np.float32) for edge in (trailing, leading))
    depth = (_DOWN - top) / np.maximum(np.minimum(bottom, 138) - top, 1)  # 0 on the trailing edge, 1 on the leading
    white = _pigment(family, own, depth)

    # Algae stain the white of some whales.
    stain = ramp(smooth_field(own, (7, 4), SIZE), 0.2, 1.8) * np.float32(family.choice([0.05, 0.25, 0.75]))
    skin = [
        dark + white * (light + stain * (rust - light) - dark)
        for dark, light, rust in zip(_BLACK, _WHITE, _RUST, strict=True)
    ]
    marks = np.asarray(_marks(own), np.float32) / 255
    scar_tone = 215 - 190 * ramp(white, 0.3, 0.6)  # scars heal white on black, and black on white
    ridge = np.exp(-((_ACROSS / (0.03 + 0.07 * ramp(_DOWN, 50, 170))) ** 2))
    shade = 1.03 - 0.24 * ramp(depth, 0.45, 1.1) + 0.025 * smooth_field(own, (110, 26), SIZE)
    wet = 20 * ridge * ramp(_DOWN, 40, 120) + 26 * np.exp(-(((depth - 0.9) / 0.07) ** 2)) * ramp(abs(_ACROSS), 0.1, 0.4)
    bands = [((band + marks * (scar_tone - band)) * shade + wet).clip(0, 255).astype(np.uint8) for band in skin]
    fluke = Image.merge("RGB", [Image.fromarray(band) for band in bands])
    _add_barnacles(fluke, own, span, trailing, leading)

    outline = Image.new("L", (WIDTH * _FINE, HEIGHT * _FINE))
    x = WIDTH / 2 + _HALF_SPAN * span
    points = np.concatenate([np.column_stack([x, trailing]), np.column_stack([x, leading])[::-1]])
    ImageDraw.Draw(outline).polygon((points * _FINE).ravel().tolist(), fill=255)
    fluke.putalpha(outline.reduce(_FINE))
    return fluke


def _edges(family: np.random.Generator, own: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions across the span, and the height there of the trailing (upper) and leading (lower) edge."""
    out = np.linspace(0, 1, _EDGE_POINTS)  # from the central notch to a tip
    notch_depth, notch_width = family.uniform(13, 24), family.uniform(0.035, 0.09)
    hump, sweep, tip_curl = family.uniform(3, 11), family.uniform(-4, 14), family.uniform(8, 20)
    belly, stock = family.uniform(1.9, 2.7), family.uniform(0.085, 0.115)
    halves = []
    for _ in range(2):
        trailing = 44 + notch_depth * np.exp(-out / notch_width) - hump * np.sin(np.pi * np.minimum(out / 0.72, 1)) ** 2
        trailing -= (sweep + own.normal(0, 2)) * out + (tip_curl + own.normal(0, 2)) * out**7
        leading = trailing[-1] + (124 - trailing[-1]) * (1 - out**belly) ** 0.72
        leading += 22 * np.exp(-np.maximum(out - stock, 0) / 0.09) + 60 * np.exp(-np.maximum(out - stock, 0) / 0.018)
        ragged = 1.3 * smooth_curve(own, 9, _EDGE_POINTS) + own.uniform(0.7, 1.7) * smooth_curve(own, 48, _EDGE_POINTS)
        for _ in range(own.poisson(1.1)):  # bites and tears
            ragged += own.uniform(4, 13) * np.exp(-(((out - own.uniform(0.15, 0.9)) / own.uniform(0.012, 0.04)) ** 2))
        trailing += ragged * ramp(out, 0, 0.06) * ramp(-out, -1, -0.94)
        if own.random() < 0.06:  # a tip lost to an orca
            trailing += 400 * np.maximum(out - own.uniform(0.78, 0.9), 0)
        halves.append(np.array([out, np.minimum(trailing, leading), leading]))
    left, right = halves
    left[0] *= -1
    span, trailing, leading = np.concatenate([left[:, :0:-1], right], axis=1)
    return span, trailing, leading


def _pigment(family: np.random.Generator, own: np.random.Generator, depth: np.ndarray) -> np.ndarray:
    """How white each pixel is. As in catalogues, flukes run from all white to all black, with a dark core and rim."""
    out = abs(_ACROSS)
    whiteness = family.choice([1.5, 0.95, 0.5, 0, -0.7], p=[0.17, 0.28, 0.27, 0.18, 0.1]) + family.normal(0, 0.1)
    patch = -(((out - family.uniform(0.5, 0.72)) / 0.45) ** 2) - ((depth - family.uniform(0.3, 0.5)) / 0.6) ** 2
    blotches = smooth_field(family, (int(family.integers(9, 18)), int(family.integers(5, 8))), SIZE)
    field = whiteness + 0.15 + family.uniform(0.5, 0.8) * patch + 0.4 * blotches + 0.3 * blotches[:, ::-1]
    field += 0.2 * smooth_field(own, (26, 12), SIZE) + family.uniform(0.06, 0.26) * smooth_field(own, (90, 36), SIZE)
    core = family.uniform(0.02, 0.17) + family.uniform(0.03, 0.2) * depth.clip(0, 1.3) ** 2
    field -= (
        3 * np.exp(-((out / core) ** 2)) + 3 * ramp(depth, 0.72, 1.05) + 2 * ramp(-depth, -family.uniform(0.06, 0.2), 0)
    )
    softness = family.uniform(0.1, 0.45)
    return ramp(field, -softness, softness).astype(np.float32)


def _marks(own: np.random.Generator) -> Image.Image:
    """A mask of scratches, the parallel rakes of orca teeth, the rings that barnacles leave, and spots."""
    mask = Image.new("L", (WIDTH * _FINE, HEIGHT * _FINE))
    pen = ImageDraw.Draw(mask)

    def somewhere() -> np.ndarray:
        return np.array([WIDTH / 2 + own.choice([-1, 1]) * own.uniform(18, 128), own.uniform(46, 102)]) * _FINE

    for lines in [1] * own.integers(1, 7) + [int(own.integers(3, 6))] * own.poisson(0.6):
        angle, length, bend = own.uniform(0, np.pi), own.uniform(18, 55) * _FINE / 2, own.normal(0, 7)
        along, aside = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
        steps = np.linspace(-1, 1, 7)[:, None]
        curve = somewhere() + steps * length * along + steps**2 * bend * aside
        width, strength = int(own.integers(2, 5 if lines == 1 else 4)), int(own.integers(150, 245))
        for line in range(lines):
            pen.line((curve + line * 8 * aside).ravel().tolist(), fill=strength, width=width)
    for _ in range(own.poisson(2.5)):
        pen.circle(somewhere().tolist(), own.uniform(5, 10), outline=220, width=3)
    for _ in range(own.poisson(own.choice([3, 8, 22]))):
        pen.circle(somewhere().tolist(), own.uniform(1.5, 3) ** 2 * 0.9, fill=int(own.integers(160, 255)))
    return mask.reduce(_FINE)


def _add_barnacles(
    fluke: Image.Image, own: np.random.Generator, span: np.ndarray, trailing: np.ndarray, leading: np.ndarray
) -> None:
    pen = ImageDraw.Draw(fluke)
    for side in (-1, 1):
        for across in side * (0.98 - abs(own.normal(0, 0.06, own.integers(0, 10)))):
            y = own.uniform(0, 1) * np.interp(across, span, leading - trailing) + np.interp(across, span, trailing)
            centre = (WIDTH / 2 + _HALF_SPAN * across, float(y))
            pen.circle(centre, own.uniform(1.4, 2.8), fill=(214, 204, 178), outline=(120, 108, 92))
