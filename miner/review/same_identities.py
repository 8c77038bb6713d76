"""Two identities that are one individual."""

import numpy as np
import pandas as pd

from miner.mining.costs import unit_rows
from miner.review.clusters import Clusters
from miner.review.scores import scored, worth_listing

_CANDIDATES = 2  # each cluster's nearest others
_NEIGHBOURS = 3  # the next nearest, which show how crowded its surroundings are
# A small cluster says little about its own spread, so the usual spread counts as this many more images.
_PRIOR_IMAGES = 2
_LEAST_SPREAD = 0.05  # for data whose identities are all single images, or copies
# The weights of the three signs, and the sum at which a pair is likely, were chosen on identities that were split on
# purpose: see benchmarks/suspects.py.
_MARGIN_WEIGHT, _MINED_WEIGHT, _EVEN_SUM, _STEP = 3, 0.5, 0.9, 0.4


def same_identities(clusters: Clusters, mined: pd.Series) -> pd.DataFrame:
    """Pairs of clusters, by three signs: their centres are no further apart than two samples of one cluster would be,
    they are much nearer to each other than to their neighbours, and the miner keeps pairing them.

    `mined` is the share that `miner.review.mining_effect.mined_identities` gives, by the two identities' codes.
    """
    centres, counts = clusters.centres()
    directions = unit_rows(centres)
    rivals, similarities = clusters.nearest_to_clusters(_NEIGHBOURS + 1)
    rows, places = np.nonzero(np.isfinite(similarities[:, :_CANDIDATES]))
    a, b = np.unique(np.sort([rows, rivals[rows, places]], axis=0), axis=1)

    def neighbours(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        rest = np.where(rivals[own] == other[:, None], -np.inf, similarities[own])
        return np.sort(rest, axis=1)[:, 1:].clip(0).mean(axis=1)

    margin = (directions[a] * directions[b]).sum(axis=1) - (neighbours(a, b) + neighbours(b, a)) / 2
    pairs = pd.MultiIndex.from_arrays(list(np.sort([clusters.identities[a], clusters.identities[b]], axis=0)))
    share = mined.reindex(pairs, fill_value=0).to_numpy()
    signs = -np.log(_variance_ratio(centres, counts, a, b)) + _MARGIN_WEIGHT * margin + _MINED_WEIGHT * share
    found = worth_listing(signs, _EVEN_SUM, _STEP)
    first = clusters.most_similar(centres[b[found]], a[found])
    return scored(first, clusters.most_similar(clusters.points[first], b[found]), signs[found], _EVEN_SUM, _STEP)


def _variance_ratio(centres: np.ndarray, counts: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The squared distance between two centres, over that which two samples of one cluster would have by chance."""
    scatter = counts * (1 - (centres**2).sum(axis=1))  # the summed squared distances of unit vectors from their mean
    usual_spread = max(scatter.sum() / max((counts - 1).clip(0).sum(), 1), _LEAST_SPREAD)
    freedom = (counts[a] + counts[b] - 2).clip(0)
    spread = (scatter[a] + scatter[b] + _PRIOR_IMAGES * usual_spread) / (freedom + _PRIOR_IMAGES)
    by_chance = spread * (1 / counts[a].clip(1) + 1 / counts[b].clip(1))
    return (((centres[a] - centres[b]) ** 2).sum(axis=1) / by_chance).clip(1e-3)
