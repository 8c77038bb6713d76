"""Images that are copies of each other: the embeddings propose, and the pixels decide."""

import io
from itertools import chain

import numpy as np
import pandas as pd
from PIL import Image

from miner.mining.arrays import slices
from miner.runs.run import Run
from miner.runs.thumbnails import read_thumbnails

_CELLS_PER_BLOCK = 2**23
_MOST_CANDIDATES = 1500
_SIDE = 48
# The correlation of fine detail at which two images are as likely copies as not.
_EVEN_CORRELATION = 0.94


def find_duplicates(run: Run, images: pd.DataFrame, evidence: np.ndarray) -> pd.DataFrame:
    """Image ids `a` and `b`, and a `score` that is halved within one identity and split, where copies do least harm."""
    ids = np.flatnonzero(images["role"] != "excluded")
    a, b, cosines = _nearest_neighbours(evidence[ids])
    closest = np.argsort(-cosines)[: max(_MOST_CANDIDATES, len(ids) // 10)]
    a, b, cosines = ids[a[closest]], ids[b[closest]], cosines[closest]
    details = {image: _detail(encoded) for image, encoded in read_thumbnails(run, set(chain(a, b))).items()}
    correlations = [
        # Without pixels, only an all but equal embedding counts.
        details[first] @ details[second] if first in details and second in details else 1 - 100 * (1 - cosine)
        for first, second, cosine in zip(a, b, cosines, strict=True)
    ]
    logits = (np.array(correlations) - _EVEN_CORRELATION) / 0.015
    place = images[["identity", "role"]].to_numpy()
    harmless = (place[a] == place[b]).all(axis=1)
    found = pd.DataFrame({"a": a, "b": b, "score": np.where(harmless, 0.5, 1) / (1 + np.exp(-logits.clip(-9)))})
    return found[logits > -3]


def _nearest_neighbours(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point with the nearest of those before it, which links every group of copies, and their cosine."""
    nearest, cosines = np.zeros(len(points), int), np.zeros(len(points), np.float32)
    for block in slices(len(points), max(1, min(1024, _CELLS_PER_BLOCK // len(points)))):
        products = points[block] @ points[: block.stop].T
        rows = np.arange(len(products))
        products[:, block.start :][rows[:, None] <= rows] = -np.inf
        nearest[block] = products.argmax(axis=1)
        cosines[block] = products[rows, nearest[block]]
    return nearest[1:], np.arange(1, len(points)), cosines[1:]


def _detail(thumbnail: bytes) -> np.ndarray:
    """A unit vector of the image's edges. It outlasts resizing and a change of light, but not another pose."""
    with Image.open(io.BytesIO(thumbnail)) as image:
        image.draft("L", (2 * _SIDE, 2 * _SIDE))
        pixels = np.asarray(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), np.float32)
    edges = np.concatenate([np.diff(pixels, axis=0).ravel(), np.diff(pixels, axis=1).ravel()])
    return edges / (np.linalg.norm(edges) + 1e-6)
