"""A summary of the whole cost matrix whose size is linear in the number of images."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from miner.mining.arrays import is_tensor, run_starts, slices, spread_evenly
from miner.mining.auction.compiling import compile_for
from miner.mining.cancelling import CancelCheck
from miner.mining.ordering import look_alike_order
from miner.mining.problem import CELLS_AT_ONCE, Overlay, Problem
from miner.mining.roster import Roster
from miner.mining.sources import Costs, EmbeddingCosts, HeadCosts

PICTURE_SIZE = 512
BINS = 200
NEAREST = 8
_COUNTED_CELLS, _FEWEST_COUNTED_ROWS = 2**22, 64
_COUNTED_MATCHES = 2**17


@dataclass(frozen=True)
class CostSurvey:
    """Noise-free costs, whatever pairs have been used. Positions are those of the labels."""

    order: np.ndarray  # The participants, each identity contiguous and look-alike identities side by side.
    picture: np.ndarray  # (p, p) least allowed cost of each block; order[k] is in block k * p // len(order).
    identity_order: np.ndarray  # The participants by first appearance of their identity, then by position.
    picture_by_identity: np.ndarray  # The same, under `identity_order`.
    edges: np.ndarray  # Of the histograms' bins, over [0, 1]. Costs outside count in the end bins.
    different_counts: np.ndarray  # Allowed cells. Past 2,048 participants, an even sample of rows scaled up.
    matching_counts: np.ndarray  # Same-identity cells off the diagonal. Past 131,072, an even sample scaled up.
    nearest: np.ndarray  # (n, 8) int32 cheapest allowed impostors of each image, padded with -1.
    nearest_costs: np.ndarray  # (n, 8) float32, padded with inf.


def survey(
    costs: EmbeddingCosts | HeadCosts, embeddings: np.ndarray, roster: Roster, checkpoint: CancelCheck
) -> CostSurvey:
    playing = roster.participants  # Until the result is put together, positions are within these.
    identities, overlay = roster.identities[playing], Overlay.of(roster.kinship.take(playing))
    problem = Problem(costs.take(playing), overlay)
    identity_order = np.argsort(identities, kind="stable")
    order = look_alike_order(embeddings[playing], identities, identity_order, checkpoint)
    pictures = _Picture(order), _Picture(identity_order)
    nearest = np.full((len(embeddings), NEAREST), -1, np.int32)
    nearest_costs = np.full(nearest.shape, np.inf, np.float32)
    cells, cell_costs = _scan(problem, order, pictures, checkpoint)
    nearest[playing[order]] = np.where(cell_costs < np.inf, playing[cells], -1)
    nearest_costs[playing[order]] = cell_costs
    return CostSurvey(
        order=playing[order],
        picture=pictures[0].least,
        identity_order=playing[identity_order],
        picture_by_identity=pictures[1].least,
        edges=np.linspace(0, 1, BINS + 1),
        different_counts=_count_different(problem.costs, overlay, order, checkpoint),
        matching_counts=_count_matching(problem.costs, identities, order),
        nearest=nearest,
        nearest_costs=nearest_costs,
    )


class _Picture:
    """The least cost in each block of a matrix whose rows and columns are put in `order`."""

    def __init__(self, order: np.ndarray) -> None:
        side = min(len(order), PICTURE_SIZE)
        blocks = np.arange(len(order)) * side // len(order)
        self._order, self._starts, self._blocks = order, run_starts(blocks), blocks[np.argsort(order)]
        self._lock = threading.Lock()  # A stored matrix is scanned by several threads.
        self.least = np.full((side, side), np.inf, np.float32)

    def add(self, rows: np.ndarray, costs: Any) -> None:
        starts = run_starts(self._blocks[rows])
        if is_tensor(costs):
            import torch

            columns = torch.tensor(self._blocks, device=costs.device).expand_as(costs)
            pooled = costs.new_full((len(rows), len(self.least)), np.inf).scatter_reduce_(1, columns, costs, "amin")
            pooled = np.minimum.reduceat(pooled.cpu().numpy(), starts)
        else:  # Down the rows first: that is vectorised, and leaves far fewer cells to put in order.
            runs = np.stack([run.min(axis=0) for run in np.split(costs, starts[1:])])
            pooled = np.minimum.reduceat(runs.take(self._order, axis=1), self._starts, axis=1)
        with self._lock:
            np.minimum.at(self.least, self._blocks[rows[starts]], pooled)


def _scan(
    problem: Problem, rows: np.ndarray, pictures: tuple[_Picture, ...], checkpoint: CancelCheck
) -> tuple[np.ndarray, np.ndarray]:
    """The one pass over the matrix. It paints the pictures, and returns each row's nearest cells and their costs."""
    compile_for(problem, checkpoint, solving=False)
    from miner.mining.auction.scan import Scanner

    def paint(rows: np.ndarray, costs: Any) -> None:
        for picture in pictures:
            picture.add(rows, costs)

    found = Scanner(problem, checkpoint, paint).scan(rows, np.zeros(len(rows)), NEAREST, 0.0, columns=False)
    costs = np.where(found.cells >= 0, found.costs, np.inf)
    cells, costs = _reordered(np.lexsort((found.cells, costs)), found.cells, costs)
    costs[:, 1:][cells[:, 1:] == cells[:, :-1]] = np.inf  # A stepping stone may repeat a cell.
    return _reordered(np.argsort(costs, kind="stable")[:, :NEAREST], cells, costs)


def _reordered(order: np.ndarray, cells: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.take_along_axis(cells, order, axis=1), np.take_along_axis(costs, order, axis=1)


def _count_different(costs: Costs, overlay: Overlay, order: np.ndarray, checkpoint: CancelCheck) -> np.ndarray:
    size = len(costs)
    rows = order[spread_evenly(size, max(_FEWEST_COUNTED_ROWS, _COUNTED_CELLS // size))]
    counts = np.zeros(BINS)
    for part in slices(len(rows), CELLS_AT_ONCE // size):
        checkpoint()
        counts += _histogram(overlay.apply(costs.rows(rows[part]), rows[part]))
    return (counts * size / len(rows)).round().astype(np.int64)


def _count_matching(costs: Costs, identities: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The cells are numbered row by row, in an `order` that keeps identities together, and sampled evenly."""
    starts = run_starts(identities[order])
    sizes = np.diff(starts, append=len(identities))
    firsts, cells_in_row = np.repeat(starts, sizes), np.repeat(sizes - 1, sizes)
    ends = cells_in_row.cumsum()
    cells = spread_evenly(int(ends[-1]), _COUNTED_MATCHES)
    rows = np.searchsorted(ends, cells, side="right")
    columns = firsts[rows] + cells - (ends - cells_in_row)[rows]
    counts = _histogram(costs.pairs(order[rows], order[columns + (columns >= rows)]))
    return (counts * ends[-1] / len(cells)).round().astype(np.int64)


def _histogram(costs: np.ndarray) -> np.ndarray:
    bins = (costs[costs < np.inf] * np.float64(BINS)).clip(0, BINS - 1).astype(np.intp)
    return np.bincount(bins, minlength=BINS)
