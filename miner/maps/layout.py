"""Laying embeddings out by t-SNE. openTSNE is slow to import and to run, so pages call this in a child process."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from miner.mining.costs import unit_rows
from miner.mining.known_neighbours import nearest_images, within

# Low, so that an identity of a few images forms a cluster of its own.
PERPLEXITY = 5
FEWEST_IMAGES = 4
# Stages of the descent, as (exaggeration, steps). More steps spread the clusters out, but change no neighbours.
_STAGES = ((4, 60), (1, 140))
# A first map grows from a tiny cloud. A later one starts spread out, so that clusters stay where they were.
_FIRST_SPREAD, _LATER_SPREAD = 1e-4, 5.0
_STEPS_A_REPORT = 10
_FEWEST_FOR_FFT = 2000  # below this, Barnes-Hut is the faster


@dataclass(frozen=True)
class Layout:
    positions: np.ndarray  # (n, 2) float32, centred, at a mean squared distance of 1; NaN without an embedding
    closest: np.ndarray  # (n,) int32: each image's nearest other on the map, or -1


@dataclass(frozen=True)
class Step:
    task: str
    share: float


def lay_out(
    embeddings: np.ndarray, impostors: np.ndarray, identities: np.ndarray, start: np.ndarray | None = None
) -> Iterator[Step | Layout]:
    """Yields its progress, and last the layout. It begins from the positions `start`, and is turned to match them.

    `impostors` are each image's nearest, as far as they are known, and `identities` are codes.
    """
    yield Step("Loading t-SNE", 0.02)
    from openTSNE import TSNEEmbedding, affinity
    from openTSNE.nearest_neighbors import PrecomputedNeighbors
    from scipy.spatial import KDTree
    from sklearn.decomposition import PCA

    placed = np.flatnonzero(has_embedding(embeddings))
    rows = unit_rows(embeddings[placed].astype(np.float32))
    yield Step("Finding each image's neighbours", 0.1)
    perplexity = min(PERPLEXITY, (len(rows) - 1) // 3)
    impostors = within(placed, len(embeddings), impostors[placed])
    nearest, cosines = nearest_images(rows, 3 * perplexity, impostors, identities[placed])
    # A place with no neighbour repeats the nearest, from too far away to count.
    nearest, distances = np.where(nearest < 0, nearest[:, :1], nearest), np.sqrt(2 - 2 * cosines.clip(-9, 1))
    affinities = affinity.PerplexityBasedNN(perplexity=perplexity, knn_index=PrecomputedNeighbors(nearest, distances))
    with np.errstate(invalid="ignore"):  # equal embeddings have no variance to explain
        components = PCA(min(2, rows.shape[1]), random_state=0).fit_transform(rows)
    known = None if start is None or not np.isfinite(start[placed]).any() else np.nan_to_num(start[placed])
    first = components[:, [0, -1]] if known is None else known
    noise = np.random.default_rng(0).normal(0, 0.001, first.shape)  # equal points would never move apart
    first = (first / (first.std() or 1) + noise) * (_FIRST_SPREAD if known is None else _LATER_SPREAD)
    method = "bh" if len(rows) < _FEWEST_FOR_FFT else "fft"
    moving = TSNEEmbedding(first, affinities, negative_gradient_method=method, min_num_intervals=20, ints_in_interval=2)
    schedule = [exaggeration for exaggeration, steps in _STAGES for _ in range(steps // _STEPS_A_REPORT)]
    for done, exaggeration in enumerate(schedule):
        yield Step("Placing the images", 0.25 + 0.75 * done / len(schedule))
        moving.optimize(_STEPS_A_REPORT, exaggeration=exaggeration, inplace=True)

    points = np.array(moving) - np.mean(moving, axis=0)
    points /= np.sqrt(np.mean(np.sum(points**2, axis=1)))
    layout = Layout(np.full((len(embeddings), 2), np.nan, np.float32), np.full(len(embeddings), -1, np.int32))
    layout.positions[placed] = points if known is None else _turned_towards(points, known)
    two_nearest = KDTree(points).query(points, 2)[1]
    is_itself = two_nearest[:, 0] == np.arange(len(points))
    layout.closest[placed] = placed[np.where(is_itself, two_nearest[:, 1], two_nearest[:, 0])]
    yield layout


def has_embedding(embeddings: np.ndarray) -> np.ndarray:
    """A refresh from training batches has none for the images that are not trained on."""
    return np.isfinite(embeddings).all(axis=1) & embeddings.any(axis=1)


def _turned_towards(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    from scipy.linalg import orthogonal_procrustes

    return points @ orthogonal_procrustes(points, target)[0]
