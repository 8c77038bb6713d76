"""The typical size and kind of a data set's images, from a quick sample."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from miner.data.catalog import Catalog
from miner.data.images import Box, UnreadableImage, measure_image
from miner.errors import InputError

_SAMPLE = 48
_CAMERA_RANGE = 3.2  # of the proportions of whole photos, from 9:16 to 16:9
_GREY_TOLERANCE = 6  # levels of colour that compression leaves in a grey picture


@dataclass(frozen=True)
class ImageProfile:
    width: int
    height: int
    grey: bool
    bilevel: bool
    lies_both_ways: bool = False  # long crops, both upright and flat, as of a subject that is seen from above


def profile_images(catalog: Catalog) -> ImageProfile:
    """The median size of the crops, whether all of those sampled are grey, and whether most are black and white."""
    rows = np.unique(np.linspace(0, len(catalog.table) - 1, min(_SAMPLE, len(catalog.table))).astype(int))
    crops = replace(catalog, table=catalog.table.iloc[rows]).crops()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda crop: _profile(crop[0], crop[1], catalog.box_margin), crops))
    profiles = [result for result in results if isinstance(result, ImageProfile)]
    if not profiles:
        raise InputError(f"None of the images sampled in {catalog.root} can be read. {results[0] if results else ''}")
    tall, wide = np.quantile([profile.width / profile.height for profile in profiles], [0.1, 0.9])
    return ImageProfile(
        width=max(1, round(np.median([profile.width for profile in profiles]))),
        height=max(1, round(np.median([profile.height for profile in profiles]))),
        grey=all(profile.grey for profile in profiles),
        bilevel=2 * sum(profile.bilevel for profile in profiles) > len(profiles),  # a re-saved one has greys
        lies_both_ways=bool(tall < 0.9 and wide > 1.1 and wide / tall > _CAMERA_RANGE),
    )


def _profile(path: str, box: Box | None, margin: float) -> ImageProfile | UnreadableImage:
    try:
        size, image = measure_image(path, box, margin)
    except UnreadableImage as error:
        return error
    pixels = np.asarray(image.resize((64, 64), Image.Resampling.NEAREST).convert("RGB"))
    grey = bool(np.ptp(pixels, axis=2).max() <= _GREY_TOLERANCE)
    return ImageProfile(*size, grey=grey, bilevel=grey and bool(np.isin(pixels, (0, 255)).all()))
