"""Cost matrices and embeddings for the solver benchmark. Same-identity cells are infinite."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from miner.mining.costs import block_costs, unit_rows

Labelled = tuple[np.ndarray, np.ndarray]


def real(data: Path, stage: str, size: int) -> Labelled:
    """The first rows of `embeddings-STAGE.npz`, and their labels."""
    with np.load(data / f"embeddings-{stage}.npz") as arrays:
        return unit_rows(arrays["embeddings"][:size]), arrays["labels"][:size]


def synthetic(size: int, identities: int, spread: float) -> Labelled:
    """Identities of uneven sizes, in 128 dimensions of falling variance, as a trained network gives."""
    rng = np.random.default_rng(0)
    labels = np.r_[np.arange(2 * identities) // 2, (identities * rng.random(size - 2 * identities) ** 2).astype(int)]
    points = rng.normal(size=(identities, 128))[labels] + spread * rng.normal(size=(size, 128))
    return unit_rows(points / np.sqrt(np.arange(1, 129))), labels


def matrix(labelled: Labelled, metric: str, transform: Callable[[np.ndarray], np.ndarray] | None = None) -> np.ndarray:
    embeddings, labels = labelled
    cost = block_costs(embeddings, embeddings, metric)
    cost = transform(cost) if transform else cost
    cost[labels[:, None] == labels] = np.inf
    return cost


def _noisy(cost: np.ndarray) -> np.ndarray:
    return cost + np.random.default_rng(0).random(cost.shape, np.float32)


def _saturated(slope: float, middle: float) -> Callable[[np.ndarray], np.ndarray]:
    """One minus a match probability that is logistic in the cosine."""
    return lambda cost: expit(slope * (middle - (1 - 2 * cost)))


def _large_identity(data: Path, size: int) -> np.ndarray:
    embeddings, labels = real(data, "late", size)
    return matrix((embeddings, np.where(np.arange(size) < 0.45 * size, labels[0], labels)), "l2")


def _two_clouds(size: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return cdist(rng.random((size, 2)), rng.normal(size=(size, 2))).astype(np.float32)


def _geometric(size: int) -> np.ndarray:
    return cdist(*np.random.default_rng(0).random((2, size, 8))).astype(np.float32)


def _tail(data: Path, stage: str, size: int) -> Labelled:
    embeddings, labels = real(data, stage, 10**9)
    return embeddings[-size:], labels[-size:]


FAMILIES: dict[str, Callable[[Path, int], np.ndarray]] = {
    "early-l2": lambda data, n: matrix(real(data, "early", n), "l2"),
    "late-l2": lambda data, n: matrix(real(data, "late", n), "l2"),
    "late-noise": lambda data, n: matrix(real(data, "late", n), "cosine", _noisy),
    "saturated-90": lambda data, n: matrix(real(data, "late", n), "cosine", _saturated(30, 0.8)),
    "saturated-99.8": lambda data, n: matrix(real(data, "late", n), "cosine", _saturated(60, 0.9)),
    # Hard cases, used to check that the solver copes.
    "uniform": lambda data, n: np.random.default_rng(0).random((n, n), np.float32),
    "large-identity": _large_identity,
    "tight-clusters": lambda data, n: matrix(synthetic(n, 46, 0.2), "l2"),
    "two-clouds": lambda data, n: _two_clouds(n),
    # Held out: no setting of the solver was chosen on these.
    "long-tail": lambda data, n: matrix(synthetic(n, n // 5, 0.7), "cosine"),
    "points-8d": lambda data, n: _geometric(n),
    "early-tail-saturated": lambda data, n: matrix(_tail(data, "early", n), "cosine", _saturated(80, 0.95)),
}
