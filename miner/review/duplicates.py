"""Images that are copies of each other: the embeddings propose, and the pixels decide."""

import io
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from miner.data.images import UnreadableImage, thumbnail_bytes
from miner.mining.known_neighbours import nearest_images, within
from miner.review.evidence import Evidence
from miner.review.scores import scored, worth_listing
from miner.runs.run import Run
from miner.runs.thumbnails import read_thumbnails

_NEIGHBOURS = 6
_MOST_CANDIDATES, _MOST_DECODED = 1500, 100  # pairs
_SIDE = 48
# The correlation of fine detail at which two images are as likely copies as not. Glyphs that differ by a stroke, and
# neighbouring frames of a video, mostly stay below it.
_EVEN_CORRELATION, _STEP = 0.965, 0.02
# Copies within one identity and split do least harm. This leaves only the certain ones likely, and last among those.
_HARMLESS_FACTOR = 0.65


def find_duplicates(run: Run, images: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """Image ids `a` and `b`, and a `score`."""
    ids = np.flatnonzero(images["role"] != "excluded")
    impostors, identities = within(ids, len(images), evidence.impostors[ids]), pd.factorize(images["identity"])[0]
    a, b, cosines = _links(*nearest_images(evidence.points[ids], _NEIGHBOURS, impostors, identities[ids]))
    usual_distance = max(1 - float(np.median(cosines)), 1e-4)  # of an image from its nearest
    closest = np.argsort(-cosines)[: max(_MOST_CANDIDATES, len(ids) // 10)]
    a, b, cosines = ids[a[closest]], ids[b[closest]], cosines[closest]
    thumbnails = read_thumbnails(run, set(chain(a, b)))
    # A user's loop or an audit stores few thumbnails. Decoding the files is slow, so only the closest pairs get that.
    lacking = images.loc[sorted({*a[:_MOST_DECODED], *b[:_MOST_DECODED]} - thumbnails.keys())]
    for image in lacking[lacking["root"] != ""].itertuples():
        box = None if pd.isna(image.x0) else (image.x0, image.y0, image.x1, image.y1)
        with suppress(UnreadableImage):
            thumbnails[image.Index] = thumbnail_bytes(Path(image.root, image.path), box)
    details = {image: _detail(encoded) for image, encoded in thumbnails.items()}
    # Without pixels, only embeddings count that are hundreds of times closer than nearest neighbours usually are.
    guesses = 1 - 20 * (1 - cosines) / usual_distance
    correlations = [
        details[first] @ details[second] if first in details and second in details else guess
        for first, second, guess in zip(a, b, guesses, strict=True)
    ]
    place = images[["identity", "role"]].to_numpy()
    found = scored(a, b, np.array(correlations), _EVEN_CORRELATION, _STEP)
    found["score"] *= np.where((place[a] == place[b]).all(axis=1), _HARMLESS_FACTOR, 1)
    return found[worth_listing(np.array(correlations), _EVEN_CORRELATION, _STEP)]


def _links(nearest: np.ndarray, cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each image with the nearest of its neighbours before it, which links a group of copies with no pair to spare.

    With none before it, it takes its nearest. The pairs come once each, the earlier image first, with their cosines.
    """
    images = np.arange(len(nearest))
    places = ((nearest >= 0) & (nearest < images[:, None])).argmax(axis=1)
    a, b = np.sort([images, nearest[images, places]], axis=0)
    _, firsts = np.unique(a * len(images) + b, return_index=True)
    firsts = firsts[a[firsts] >= 0]
    return a[firsts], b[firsts], cosines[images, places][firsts]


def _detail(thumbnail: bytes) -> np.ndarray:
    """A unit vector of the image's edges. It outlasts resizing and a change of light, but not another pose."""
    with Image.open(io.BytesIO(thumbnail)) as image:
        image.draft("L", (2 * _SIDE, 2 * _SIDE))
        pixels = np.asarray(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), np.float32)
    edges = np.concatenate([np.diff(pixels, axis=0).ravel(), np.diff(pixels, axis=1).ravel()])
    return edges / (np.linalg.norm(edges) + 1e-6)
