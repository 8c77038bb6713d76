"""The similarity below which an image is called a new individual.

Each validation query counts twice: as it is, and as a stranger, with its own identity taken out of the gallery.
`scores` are the queries' six likeliest identities, best first, and `right` marks their own.
"""

from typing import NamedTuple

import numpy as np

from miner.scoring.ranking import TOP, place_of, precision_at_top

# Calling images new at random makes the two error rates add up to 1. Above this sum, a threshold is little better.
_MOST_USEFUL_ERROR = 0.75


class ErrorRates(NamedTuple):
    false_new: float  # the share of known individuals that are called new
    false_match: float  # the share of strangers that are given a name

    @property
    def separates(self) -> bool:
        return self.false_new + self.false_match <= _MOST_USEFUL_ERROR


def error_rates(scores: np.ndarray, right: np.ndarray, threshold: float) -> ErrorRates:
    as_stranger = np.where(right, -np.inf, scores).max(axis=1)
    return ErrorRates(float(np.mean(scores[:, 0] < threshold)), float(np.mean(as_stranger >= threshold)))


def fit_threshold(scores: np.ndarray, right: np.ndarray, new_fraction: float) -> float:
    """The middle of the widest range of thresholds with the best MAP@5, if `new_fraction` of queries are strangers."""

    def worth(places: np.ndarray) -> np.ndarray:
        return precision_at_top(places) - precision_at_top(places + 1)

    # As the threshold rises past a score, "new individual" overtakes that identity. That costs a known query a place
    # if the identity is its own, and gains a stranger one.
    own_places, other_places = place_of(right)[:, None], (~right).cumsum(axis=1) - ~right
    changes = np.where(right, -(1 - new_fraction) * worth(own_places), new_fraction * worth(other_places))
    counted = np.isfinite(scores) & (np.where(right, own_places, other_places) < TOP)
    passed, which = np.unique(scores[counted].astype(np.float64), return_inverse=True)
    totals = np.append(0, np.bincount(which, changes[counted], len(passed)).cumsum())
    edges = np.concatenate([[-1], passed, [1]])  # totals[i] holds from edges[i] to edges[i + 1]
    is_best = np.concatenate([[False], totals >= totals.max() - 1e-9, [False]])
    low, high = edges[np.flatnonzero(is_best[1:] != is_best[:-1])].reshape(-1, 2).T
    widest = np.argmax(high - low)
    return float(low[widest] + high[widest]) / 2
