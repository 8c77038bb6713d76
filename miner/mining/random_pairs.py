"""Pairs that ignore costs. Each function returns a permutation: image k's partner is `partners[k]`."""

import numpy as np

from miner.mining.assignment import solve
from miner.mining.cancelling import CancelCheck
from miner.mining.costs import unit_rows
from miner.mining.problem import Overlay, Problem
from miner.mining.roster import Kinship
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


def different_partners(kinship: Kinship, rng: np.random.Generator, checkpoint: CancelCheck) -> np.ndarray:
    """A near-uniform permutation that pairs no relatives. No family may hold over half of the images."""
    size = len(kinship.families)
    partners = rng.permutation(size)
    _separate_families(partners, kinship.families, rng)
    for _ in range(_REPAIR_ROUNDS):  # Only needed where groups cut across families.
        if not kinship.related(np.arange(size), partners).any():
            break
        checkpoint()
        _swap_at_random(partners, kinship, rng)
    else:  # They leave so few assignments that it takes a solver to find one.
        costs = EmbeddingCosts(unit_rows(rng.normal(size=(size, 16))), "cosine", None)
        partners = solve(Problem(costs, Overlay.of(kinship)), "auto", None, checkpoint, None)[0].columns
    for _ in range(_MIXING_ROUNDS):
        _swap_at_random(partners, kinship, rng)
    return partners


def _separate_families(partners: np.ndarray, families: np.ndarray, rng: np.random.Generator) -> None:
    """Swaps partners until none is of its image's own family."""
    while len(clashing := np.flatnonzero(families == families[partners])):
        counts = np.bincount(families[clashing])
        worst = counts.argmax()
        if 2 * counts[worst] <= len(clashing):
            # Lined up by family and turned half way round, the clashing images all meet another family.
            clashing = rng.permutation(clashing)
            clashing = clashing[np.argsort(families[clashing], kind="stable")]
            partners[clashing] = partners[np.roll(clashing, len(clashing) // 2)]
        else:
            # As the family holds at most half of the images, enough pairs have no part in it.
            own = clashing[families[clashing] == worst]
            apart = np.flatnonzero((families != worst) & (families[partners] != worst))
            others = rng.choice(apart, len(own), replace=False)
            partners[own], partners[others] = partners[others], partners[own]


def _swap_at_random(partners: np.ndarray, kinship: Kinship, rng: np.random.Generator) -> None:
    """Couples the images at random; each couple may swap partners if that pairs no more relatives than before."""
    a, b = rng.permutation(len(partners))[: len(partners) // 2 * 2].reshape(2, -1)
    before = kinship.related(a, partners[a]).astype(int) + kinship.related(b, partners[b])
    after = kinship.related(a, partners[b]).astype(int) + kinship.related(b, partners[a])
    swap = after + (rng.random(len(a)) < 0.25) <= before
    a, b = a[swap], b[swap]
    partners[a], partners[b] = partners[b], partners[a]
