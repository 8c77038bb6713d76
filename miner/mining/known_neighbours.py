"""Nearest neighbours by cosine, from those that a refresh has found already. Only what it left out is searched."""

import numpy as np

from miner.mining.arrays import run_starts, slices
from miner.mining.neighbours import nearest_neighbours

# Up to this many cosines, computing them all takes no longer.
MOST_CELLS_ANEW = 2**25
_VALUES_AT_ONCE = 2**18

Neighbours = tuple[np.ndarray, np.ndarray]  # (queries, count) indices and cosines, best first, padded with -1 and -inf


def nearest_points(
    queries: np.ndarray, points: np.ndarray, count: int, *, own: np.ndarray, known: np.ndarray, searched: np.ndarray
) -> Neighbours:
    """Each query's nearest points but its `own` (-1 for none). All rows have length one.

    `known` holds each query's likely nearest among the points that are `searched`, padded with -1. A query with none
    is compared with all points, and every query with those that were not searched.
    """
    has_known = (known.max(axis=1, initial=-1) >= 0) & (len(queries) * len(points) > MOST_CELLS_ANEW)
    found, others = np.empty((len(queries), count + 1), int), np.flatnonzero(~searched)
    found[~has_known] = nearest_neighbours(queries[~has_known], points, count + 1)[0]
    found[has_known] = np.append(others, -1)[nearest_neighbours(queries[has_known], points[others], count + 1)[0]]
    candidates = np.hstack([found, np.where(has_known[:, None], known, -1)])
    return _best_of(queries, points, np.where(candidates == own[:, None], -1, candidates), count)


def nearest_images(points: np.ndarray, count: int, impostors: np.ndarray, identities: np.ndarray) -> Neighbours:
    """Each image's nearest others, given the nearest `impostors` that snapshots hold and each identity's code."""
    searched = impostors.max(axis=1, initial=-1) >= 0
    known = np.hstack([impostors, _of_own_identity(points, count + 1, identities, searched)])
    return nearest_points(points, points, count, own=np.arange(len(points)), known=known, searched=searched)


def within(chosen: np.ndarray, size: int, indices: np.ndarray) -> np.ndarray:
    """`indices` into `range(size)` as positions in `chosen`. The others, and -1, become -1."""
    positions = np.full(size + 1, -1)
    positions[chosen] = np.arange(len(chosen))
    return positions[indices]


def _of_own_identity(points: np.ndarray, count: int, identities: np.ndarray, searched: np.ndarray) -> np.ndarray:
    """For each searched image, the nearest of its identity, itself included."""
    nearest, images = np.full((len(points), count), -1), np.flatnonzero(searched)
    if not len(images):
        return nearest
    images = images[np.argsort(identities[images], kind="stable")]
    starts = run_starts(identities[images])
    sizes, places = np.diff(starts, append=len(images)), np.arange(count)
    members = images.take(starts[:, None] + places, mode="clip")
    nearest[images] = np.where(places < sizes[:, None], members, -1).repeat(sizes, axis=0)
    for start, size in zip(starts[sizes > count], sizes[sizes > count], strict=True):
        own = images[start : start + size]
        nearest[own] = np.append(own, -1)[nearest_neighbours(points[own], points[own], count)[0]]
    return nearest


def _best_of(queries: np.ndarray, points: np.ndarray, candidates: np.ndarray, count: int) -> Neighbours:
    candidates = np.sort(candidates)
    candidates[:, 1:][candidates[:, 1:] == candidates[:, :-1]] = -1
    rows, places = np.nonzero(candidates >= 0)
    cosines = np.full(candidates.shape, -np.inf, np.float32)
    for part in slices(len(rows), _VALUES_AT_ONCE // points.shape[1]):
        cells = rows[part], places[part]
        cosines[cells] = np.vecdot(queries[rows[part]], points[candidates[cells]])
    best = np.argsort(-cosines, kind="stable")[:, :count]
    return np.take_along_axis(candidates, best, 1), np.take_along_axis(cosines, best, 1)
