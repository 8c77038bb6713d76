"""Hardness: seeded noise on the costs, and how much noise each setting means."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from miner.errors import InputError

DEFAULT_HARDNESS = 1.0
NOISE_LEVELS = 2**24
SAMPLED_ROWS = 96

# An assignment cannot give every row its cheapest noisy cell, so its partners rank lower than a lone row's would.
_COMPETITION = 1.6
_NOISE_FREE_RANK = 2  # The usual median rank of the partners in a plain optimal assignment.


def checked_hardness(hardness: Any) -> float:
    if not isinstance(hardness, Real) or not 0 <= float(hardness) <= 1:
        raise InputError(f"hardness must be a number from 0 to 1, not {hardness!r}")
    return float(hardness)


def noise_keys(seed: int, refresh: int, size: int) -> np.ndarray:
    """(2, size) uint32: each image's key as a row, and as a column."""
    return np.random.default_rng([seed, refresh, 1]).integers(2**32, size=(2, size), dtype=np.uint32)


def noise_level(row_key: Any, column_key: Any) -> Any:
    """A cell's noise, uniform below NOISE_LEVELS. Plain operators, so that NumPy, torch and Numba all run it."""
    mixed = ((row_key ^ column_key) * 0x2C1B3C6D) & 0xFFFFFFFF
    return (((mixed ^ (mixed >> 15)) * 0x297A2D39) & 0xFFFFFFFF) >> 8


def usual_rank(impostors: Any, hardness: float) -> Any:
    """The median rank of a partner that `hardness` aims at, for an image with so many impostors."""
    return (impostors / 2) ** (1 - hardness) * _NOISE_FREE_RANK**hardness


def noise_width(sample: np.ndarray, hardness: float) -> float:
    """The width of uniform noise that moves the median partner's rank geometrically from n / 2 to the noise-free one.

    `sample` holds some whole rows of the costs, with inf in forbidden cells.
    """
    model = _RankModel(sample)
    if not model.deepest:
        return 1.0
    low, high = np.log(model.deepest) + np.array([-30.0, 4.0])
    low = min(low, np.log(model.shallowest))  # A stand-in for infinity puts `deepest` far above the real costs.
    return float(np.exp(_largest_where(lambda log_width: model.is_harder(np.exp(log_width), hardness), low, high)))


def hardness_of_width(sample: np.ndarray, width: float) -> float:
    """The inverse of `noise_width`."""
    model = _RankModel(sample)
    return _largest_where(lambda hardness: model.is_harder(width, hardness), 0.0, 1.0) if width else 1.0


class _RankModel:
    """Predicts the rank of each sampled row's partner, under noise of some width."""

    def __init__(self, sample: np.ndarray) -> None:
        costs = np.sort(sample, axis=1).astype(np.float64)
        allowed = np.isfinite(costs).sum(axis=1)
        costs, self._allowed = costs[allowed > 1], allowed[allowed > 1, None]
        costs = np.minimum(costs, np.take_along_axis(costs, self._allowed - 1, axis=1))
        self._ranks = ranks = np.unique(np.geomspace(1, costs.shape[1], 128).round().astype(int))
        # With noise of width w, depths / w cells are expected to undercut the cell of each rank.
        self._depths = (ranks * costs[:, ranks - 1] - costs.cumsum(axis=1)[:, ranks - 1]).clip(0) / _COMPETITION
        self.deepest = self._depths.max(initial=0)
        self.shallowest = self._depths.min(where=self._depths > 0, initial=np.inf)

    def is_harder(self, width: float, hardness: float) -> bool:
        """Whether most partners lie within the rank that `hardness` aims at."""
        target = usual_rank(self._allowed, hardness)
        # The winner is equally likely to be any of the cells whose own cost is below the winning noisy cost.
        within_target = np.minimum(1, target / np.minimum(self._ranks, self._allowed))
        reached = -np.diff(np.exp(-self._depths / width), axis=1, append=0)
        return bool((reached * within_target).sum() > 0.5 * len(reached))


def _largest_where(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Bisection, for a condition that holds up to some value and fails beyond it."""
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
