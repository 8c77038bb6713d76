"""The benchmark's embeddings, all of 128 dimensions: from a network that it trains itself, or drawn at random."""

import multiprocessing
from collections.abc import Callable
from pathlib import Path

import numpy as np

from miner.data.cache_folder import cache_root
from miner.mining.costs import unit_rows
from miner.outputs import replacing

Labelled = tuple[np.ndarray, np.ndarray]

DIMENSIONS = 128
PASSES = {"early": 2, "late": 12}


def trained(stage: str) -> Labelled:
    """Of 3,000 drawn whales, from the built-in network after some passes on random pairs."""
    file = cache_root() / f"benchmark-embeddings-{stage}.npz"
    if not file.exists():  # In another process, so that torch's threads do not outlive it.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(_train, (PASSES[stage], file))
    with np.load(file) as arrays:
        return arrays["embeddings"], arrays["labels"]


def _train(passes: int, file: Path) -> None:
    from benchmarks.training.tasks import TASKS, load_split
    from benchmarks.training.trials import Trial, embed_all, train

    images = load_split(TASKS["whales"], "train", Path())
    network, _, _ = train(Trial("whales", "random", {}, passes, 0, "val"), images)
    with replacing(file) as draft:
        np.savez(draft, embeddings=unit_rows(embed_all(network, images)), labels=images.identities)


def _normal(rng: np.random.Generator, rows: int, columns: int = DIMENSIONS) -> np.ndarray:
    return rng.standard_normal((rows, columns), np.float32)


def _around_centres(size: int, identities: int, spread: float, seed: int) -> Labelled:
    """Identities of uneven sizes."""
    rng = np.random.default_rng(seed)
    labels = np.r_[np.arange(2 * identities) // 2, (identities * rng.random(size - 2 * identities) ** 2).astype(int)]
    points = spread * _normal(rng, size)
    points += _normal(rng, identities)[labels]
    return points, labels


def falling(size: int, seed: int, identities: int | None = None, spread: float = 0.7) -> Labelled:
    """The variance falls from each dimension to the next, as in a trained network's."""
    points, labels = _around_centres(size, identities or size // 5, spread, seed)
    points /= np.sqrt(np.arange(1, DIMENSIONS + 1, dtype=np.float32))
    return unit_rows(points), labels


def isotropic(size: int, seed: int) -> Labelled:
    """Every dimension counts alike, which is the worst case for any neighbour search."""
    points, labels = _around_centres(size, size // 5, 0.7, seed)
    return unit_rows(points), labels


def hubs(size: int, seed: int) -> Labelled:
    """Some images are near to very many others, so prices must move far."""
    points, labels = falling(size, seed)
    points *= np.exp(0.4 * _normal(np.random.default_rng([seed, 1]), size, 1))
    points += 0.1
    return unit_rows(points), labels


def clips(size: int, seed: int) -> Labelled:
    """Three clips an identity, each of 30 to 600 near-duplicate frames."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(30, 601, size // 30)
    clip = np.repeat(np.arange(len(lengths)), lengths)[:size]
    centres = 0.8 * _normal(rng, len(lengths))[np.arange(len(lengths)) // 3] + 0.6 * _normal(rng, len(lengths))
    return unit_rows(centres[clip] + 0.02 * _normal(rng, size)), clip // 3


DRAWN: dict[str, Callable[[int, int], Labelled]] = {kind.__name__: kind for kind in (falling, isotropic, hubs, clips)}
