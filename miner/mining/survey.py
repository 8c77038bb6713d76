"""A summary of the whole cost matrix whose size is linear in the number of images."""

from dataclasses import dataclass

import numpy as np

from miner.mining.arrays import run_starts, spread_evenly
from miner.mining.cancelling import Checkpoint
from miner.mining.costs import unit_rows
from miner.mining.problem import row_blocks
from miner.mining.roster import Roster
from miner.mining.sources import Costs

PICTURE_SIZE = 512
BINS = 200
NEAREST = 8
_COUNTED_CELLS = 2**22


@dataclass(frozen=True)
class CostSurvey:
    """Noise-free costs, whatever pairs have been used. Positions are those of the labels."""

    order: np.ndarray  # The participants, each identity contiguous and look-alike identities side by side.
    picture: np.ndarray  # (p, p) least allowed cost of each block; order[k] is in block k * p // len(order).
    identity_order: np.ndarray  # The participants by first appearance of their identity, then by position.
    picture_by_identity: np.ndarray
    edges: np.ndarray  # Of the histograms' bins, over [0, 1]. Costs outside count in the end bins.
    different_counts: np.ndarray  # Allowed cells. Past 2,048 participants, an even sample of rows scaled up.
    matching_counts: np.ndarray  # Same-identity cells off the diagonal, from the same rows.
    nearest: np.ndarray  # (n, 8) int32 cheapest allowed impostors of each image, padded with -1.
    nearest_costs: np.ndarray  # (n, 8) float32, padded with inf.


def survey(costs: Costs, embeddings: np.ndarray, roster: Roster, checkpoint: Checkpoint) -> CostSurvey:
    identity_order = roster.participants[np.argsort(roster.identities[roster.participants], kind="stable")]
    order = look_alike_order(embeddings, roster.identities, identity_order)
    size, side = len(order), min(len(order), PICTURE_SIZE)
    costs, kinship, identities = costs.take(order), roster.kinship.take(order), roster.identities[order]
    blocks = np.arange(size) * side // size
    by_identity = np.argsort(order)[np.searchsorted(np.sort(order), identity_order)]
    identity_blocks = blocks[np.argsort(by_identity)]
    pictures = np.full((2, side, side), np.inf, np.float32)
    nearest = np.full((len(embeddings), NEAREST), -1, np.int32)
    nearest_costs = np.full(nearest.shape, np.inf, np.float32)
    counted = np.isin(np.arange(size), spread_evenly(size, max(256, _COUNTED_CELLS // size)))
    counts = np.zeros((2, BINS))
    for rows in row_blocks(np.arange(size), size):
        checkpoint()
        block = costs.rows(rows)
        same = (identities[rows, None] == identities) & (rows[:, None] != np.arange(size))
        counts[1] += _histogram(block[same & counted[rows, None]])
        block[kinship.related(rows[:, None], slice(None))] = np.inf
        counts[0] += _histogram(block[counted[rows]])
        starts = run_starts(blocks)
        np.minimum.at(pictures[0], blocks[rows], np.minimum.reduceat(block, starts, axis=1))
        np.minimum.at(pictures[1], identity_blocks[rows], np.minimum.reduceat(block[:, by_identity], starts, axis=1))
        count = min(NEAREST, size)
        best = np.argpartition(block, count - 1, axis=1)[:, :count]
        best = np.take_along_axis(best, np.take_along_axis(block, best, axis=1).argsort(axis=1), axis=1)
        best_costs = np.take_along_axis(block, best, axis=1)
        nearest[order[rows], :count] = np.where(np.isfinite(best_costs), order[best], -1)
        nearest_costs[order[rows], :count] = best_costs
    different, matching = (counts * size / counted.sum()).round().astype(np.int64)
    edges = np.linspace(0, 1, BINS + 1)
    return CostSurvey(
        order, pictures[0], identity_order, pictures[1], edges, different, matching, nearest, nearest_costs
    )


def _histogram(costs: np.ndarray) -> np.ndarray:
    bins = (costs[np.isfinite(costs)] * np.float64(BINS)).clip(0, BINS - 1).astype(np.intp)
    return np.bincount(bins, minlength=BINS)


def look_alike_order(embeddings: np.ndarray, identities: np.ndarray, identity_order: np.ndarray) -> np.ndarray:
    """`identity_order` with whole identities moved so that those with close centres are neighbours."""
    starts = run_starts(identities[identity_order])
    centres = unit_rows(np.add.reduceat(unit_rows(embeddings[identity_order]), starts))
    places = np.argsort(_split(centres, np.arange(len(centres))))
    return identity_order[np.argsort(np.repeat(places, np.diff(starts, append=len(identity_order))), kind="stable")]


def _split(centres: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Sorts `members` along their main axis, and then each side of the middle likewise."""
    points = centres[members] - centres[members].mean(axis=0)
    along = points @ points[np.einsum("ij,ij->i", points, points).argmax()]
    for _ in range(3):  # Power iteration.
        along = points @ (along / (np.abs(along).max() or 1) @ points)
    members = members[np.argsort(along, kind="stable")]
    if len(members) <= 8:
        return members
    cut = np.clip((along < 0).sum(), len(members) // 4, len(members) * 3 // 4)
    return np.concatenate([_split(centres, members[:cut]), _split(centres, members[cut:])])
