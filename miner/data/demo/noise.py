"""Smooth random curves and fields, the raw material of outlines, pigment and waves."""

import numpy as np
from PIL import Image


def smooth_field(rng: np.random.Generator, cells: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
    """A (height, width) field of about unit spread, with `cells` (across, down) independent bumps."""
    coarse = rng.standard_normal(cells[::-1], dtype=np.float32)
    return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def smooth_curve(rng: np.random.Generator, cells: int, length: int) -> np.ndarray:
    return smooth_field(rng, (cells, 1), (length, 1))[0]


def ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 below `low`, rising to 1 at `high`."""
    return np.clip((values - low) / (high - low), 0, 1)
