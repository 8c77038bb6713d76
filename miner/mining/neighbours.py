"""Nearest neighbours by cosine, in near-linear time. They are approximate where an exact search would be slow."""

import numpy as np

from miner.mining.arrays import slices, spread_evenly
from miner.mining.cancelling import never_cancel
from miner.mining.participants import Exclusions
from miner.mining.problem import Overlay
from miner.mining.sources import CELLS_AT_ONCE, EmbeddingCosts

MOST_EXACT_CELLS = 2 * 10**8  # About what NumPy multiplies while Numba loads.
_FEWEST_FOR_CLUSTERS = 2000
_SAMPLED_ROWS, _LOSS = 256, 0.0005
_SPARE_CELLS = 4  # The search picks by rounded costs, so it keeps a few more.


def nearest_neighbours(queries: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's `count` nearest points and their cosines, best first, padded with -1 and minus infinity.

    Both are rows of length one, and `count` is at most 60. Numba is loaded only past MOST_EXACT_CELLS.
    """
    indices = np.full((len(queries), count), -1)
    cosines = np.full(indices.shape, -np.inf, np.float32)
    if len(queries) * len(points) > MOST_EXACT_CELLS and min(len(queries), len(points)) >= _FEWEST_FOR_CLUSTERS:
        _search(queries, points, indices, cosines)
    elif len(points):
        for part in slices(len(queries), max(64, CELLS_AT_ONCE // len(points))):
            block = queries[part] @ points.T
            rows = np.arange(len(block))
            for place in range(min(count, len(points))):
                indices[part, place] = best = block.argmax(axis=1)
                cosines[part, place], block[rows, best] = block[rows, best], -np.inf
    return indices, cosines


def _search(queries: np.ndarray, points: np.ndarray, indices: np.ndarray, cosines: np.ndarray) -> None:
    from miner.mining.approximate.clusters import Clusters
    from miner.mining.approximate.search import WIDEST, Search, cost_span

    costs = EmbeddingCosts(np.concatenate([points, queries], dtype=np.float32), "cosine", None)
    # Rows and columns are apart, and each has a class of its own, so no cell is forbidden.
    codes, parts = np.arange(len(costs), dtype=np.int32), np.zeros(len(costs), np.int32)
    overlay, rows = Overlay.of(Exclusions(codes, codes)), np.arange(len(points), len(costs))
    clusters = Clusters.of(costs.units, np.arange(len(points)), overlay.exclusions, parts, never_cancel)
    search, sample = (
        Search(costs, overlay, parts, clusters, never_cancel),
        rows[spread_evenly(len(rows), _SAMPLED_ROWS)],
    )
    width = search.width_for(sample, _LOSS * cost_span(costs, overlay, search.best_values(sample, 1, WIDEST)))
    cells, found = search.best_cells(rows, indices.shape[1] + _SPARE_CELLS, width)
    order = np.argsort(found, kind="stable")[:, : indices.shape[1]]
    indices[:], cosines[:] = np.take_along_axis(cells, order, 1), 1 - 2 * np.take_along_axis(found, order, 1)
