"""Cost matrices and embeddings for the solver benchmark. Same-identity cells are infinite."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from benchmarks.solvers.embeddings import Labelled, falling, trained
from miner.mining.costs import block_costs


def whales(stage: str, size: int) -> Labelled:
    embeddings, labels = trained(stage)
    return embeddings[:size], labels[:size]


def matrix(labelled: Labelled, metric: str, transform: Callable[[np.ndarray], np.ndarray] | None = None) -> np.ndarray:
    embeddings, labels = labelled
    cost = block_costs(embeddings, embeddings, metric)
    cost = transform(cost) if transform else cost
    cost[labels[:, None] == labels] = np.inf
    return cost


def _noisy(cost: np.ndarray) -> np.ndarray:
    return cost + np.random.default_rng(0).random(cost.shape, np.float32)


def _saturated(slope: float, share: float) -> Callable[[np.ndarray], np.ndarray]:
    """One minus a match probability that is logistic in the cosine. This `share` of the costs is exactly 1."""

    def transform(cost: np.ndarray) -> np.ndarray:
        rounds_to_one = np.float32(np.quantile(cost[::50], 1 - share))
        return expit(2 * slope * (cost - rounds_to_one) + np.float32(24 * np.log(2)))

    return transform


def _large_identity(size: int) -> np.ndarray:
    embeddings, labels = whales("late", size)
    return matrix((embeddings, np.where(np.arange(size) < 0.45 * size, labels[0], labels)), "l2")


def _two_clouds(size: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return cdist(rng.random((size, 2)), rng.normal(size=(size, 2))).astype(np.float32)


def _geometric(size: int) -> np.ndarray:
    return cdist(*np.random.default_rng(0).random((2, size, 8))).astype(np.float32)


FAMILIES: dict[str, Callable[[int], np.ndarray]] = {
    "early-l2": lambda n: matrix(whales("early", n), "l2"),
    "late-l2": lambda n: matrix(whales("late", n), "l2"),
    "late-noise": lambda n: matrix(whales("late", n), "cosine", _noisy),
    "long-tail": lambda n: matrix(falling(n, 0), "cosine"),
    "points-8d": _geometric,
    "uniform": lambda n: np.random.default_rng(0).random((n, n), np.float32),
    "large-identity": _large_identity,
    "tight-clusters": lambda n: matrix(falling(n, 0, identities=min(46, n // 4), spread=0.2), "l2"),
    "two-clouds": _two_clouds,
    "saturated-90": lambda n: matrix(whales("late", n), "cosine", _saturated(30, 0.9)),
    "saturated-99.8": lambda n: matrix(whales("late", n), "cosine", _saturated(60, 0.998)),
    "early-saturated": lambda n: matrix(whales("early", n), "cosine", _saturated(80, 0.98)),
}
