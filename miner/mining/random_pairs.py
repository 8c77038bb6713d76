"""Pairs that ignore costs. Each function returns a permutation: image k's partner is `partners[k]`."""

import numpy as np

from miner.mining.assignment import solve
from miner.mining.cancelling import CancelCheck
from miner.mining.costs import unit_rows
from miner.mining.participants import Exclusions
from miner.mining.problem import Overlay, Problem
from miner.mining.sources import EmbeddingCosts

_REPAIR_ROUNDS = 200
_MIXING_ROUNDS = 4


def matching_partners(match_sets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A uniform derangement within each match set. Every set must have two or more members."""
    partners = np.empty(len(match_sets), np.int64)
    pending = np.argsort(match_sets, kind="stable")
    while len(pending):
        sets = match_sets[pending]
        partners[pending] = pending[np.argsort(sets + rng.random(len(pending)) / 2)]
        # At least a third of a set's shuffles are derangements; the other sets draw again.
        pending = pending[np.isin(sets, sets[partners[pending] == pending])]
    return partners


def different_partners(exclusions: Exclusions, rng: np.random.Generator, check_cancel: CancelCheck) -> np.ndarray:
    """A near-uniform permutation that has no forbidden pair. No class may hold over half of the images."""
    size = len(exclusions.classes)
    partners = rng.permutation(size)
    _separate_classes(partners, exclusions.classes, rng)
    for _ in range(_REPAIR_ROUNDS):  # Only needed where groups cut across classes.
        if not exclusions.forbids(np.arange(size), partners).any():
            break
        check_cancel()
        _swap_at_random(partners, exclusions, rng)
    else:  # They leave so few assignments that it takes a solver to find one.
        costs = EmbeddingCosts(unit_rows(rng.normal(size=(size, 16))), "cosine", None)
        partners = solve(Problem(costs, Overlay.of(exclusions)), "auction", None, check_cancel, None)[0].columns
    for _ in range(_MIXING_ROUNDS):
        _swap_at_random(partners, exclusions, rng)
    return partners


def _separate_classes(partners: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> None:
    """Swaps partners until none is of its image's own class."""
    while len(clashing := np.flatnonzero(classes == classes[partners])):
        counts = np.bincount(classes[clashing])
        worst = counts.argmax()
        if 2 * counts[worst] <= len(clashing):
            # Sorted by class and rotated by half their number, the clashing images all get another class.
            clashing = rng.permutation(clashing)
            clashing = clashing[np.argsort(classes[clashing], kind="stable")]
            partners[clashing] = partners[np.roll(clashing, len(clashing) // 2)]
        else:
            # The class holds at most half of the images, so enough pairs have none of its images.
            own = clashing[classes[clashing] == worst]
            apart = np.flatnonzero((classes != worst) & (classes[partners] != worst))
            others = rng.choice(apart, len(own), replace=False)
            partners[own], partners[others] = partners[others], partners[own]


def _swap_at_random(partners: np.ndarray, exclusions: Exclusions, rng: np.random.Generator) -> None:
    """Takes the images two at a time, at random. The two may swap partners if that adds no forbidden pair."""
    a, b = rng.permutation(len(partners))[: len(partners) // 2 * 2].reshape(2, -1)
    before = exclusions.forbids(a, partners[a]).astype(int) + exclusions.forbids(b, partners[b])
    after = exclusions.forbids(a, partners[b]).astype(int) + exclusions.forbids(b, partners[a])
    swap = after + (rng.random(len(a)) < 0.25) <= before
    a, b = a[swap], b[swap]
    partners[a], partners[b] = partners[b], partners[a]
