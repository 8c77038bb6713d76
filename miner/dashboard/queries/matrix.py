"""A square window on the cost matrix, pooled to a size that can be drawn."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from miner.dashboard.queries.costs import RefreshCosts
from miner.dashboard.queries.run_view import RunView
from miner.mining.arrays import run_starts
from miner.runs.history import read_partners

MOST_BLOCKS = 256
# More marks than about this for an epoch would hide the costs under them.
MOST_MARKS = 700
SMALLEST_SIDE = 4
# Up to this side a window is worked out from the embeddings. A wider one is cut from the snapshot's picture.
COMPUTED_SIDE = 2000


class Window(NamedTuple):
    """In positions of the matrix's order."""

    top: int
    left: int
    side: int

    @classmethod
    def around(cls, row: float, column: float, side: float, size: int) -> Window:
        """The window with this centre, moved and shrunk to fit a matrix of `size`."""
        fitted = min(max(round(side), SMALLEST_SIDE), size)
        top, left = (min(max(round(centre - fitted / 2), 0), size - fitted) for centre in (row, column))
        return cls(top, left, fitted)

    @property
    def centre(self) -> tuple[float, float]:
        return self.top + self.side / 2, self.left + self.side / 2


@dataclass(frozen=True, eq=False)
class Pooled:
    """Block [i, j] holds the positions from rows[i] up to rows[i + 1], and likewise for columns."""

    order: np.ndarray  # the image at each position
    rows: np.ndarray
    columns: np.ndarray
    least: np.ndarray  # each block's hardest cost: inf if it is all forbidden, NaN if unknown

    @property
    def exact(self) -> bool:
        return self.least.shape == (self.rows[-1] - self.rows[0], self.columns[-1] - self.columns[0])

    def locate(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the cells at positions (a[k], b[k]): each k that is in view, with its block's row and column."""
        inside = (a >= self.rows[0]) & (a < self.rows[-1]) & (b >= self.columns[0]) & (b < self.columns[-1])
        return np.flatnonzero(inside), _block_of(self.rows, a[inside]), _block_of(self.columns, b[inside])


@dataclass(frozen=True)
class Marks:
    """Which blocks hold a cell that the epoch chose, or one that earlier epochs of its refresh used up."""

    chosen: np.ndarray
    chosen_costs: np.ndarray  # NaN elsewhere
    used: np.ndarray
    used_cells: int  # in the whole matrix
    one_in: int  # only one image in this many has its pairs marked


def order_of(costs: RefreshCosts, ordering: str) -> np.ndarray:
    return costs.snapshot.order if ordering == "alike" else costs.snapshot.identity_order


def positions_of(order: np.ndarray, images: int) -> np.ndarray:
    """Each image's position, or -1. So is the entry at -1, which is the partner of an image that sat out."""
    positions = np.full(images + 1, -1, np.int64)
    positions[order] = np.arange(len(order))
    return positions


@lru_cache(maxsize=4)
def pool(costs: RefreshCosts, ordering: str, window: Window) -> Pooled:
    """Each block takes its least cost, so that one hard cell among thousands still shows."""
    order = order_of(costs, ordering)
    spans = [np.arange(start, start + window.side) for start in (window.top, window.left)]
    # Of learned costs the picture knows the most, until the window is small enough for single cells.
    finest = window.side <= MOST_BLOCKS and len(costs.snapshot.picture) < len(order)
    if window.side <= COMPUTED_SIDE if costs.exact else finest:
        values = costs.block(order[spans[0]], order[spans[1]])
        edges = [np.append(span, span[-1] + 1) for span in spans]
    else:
        picture = costs.snapshot.picture if ordering == "alike" else costs.snapshot.picture_by_identity
        blocks = np.arange(len(order)) * len(picture) // len(order)
        rows, columns = (np.arange(blocks[span[0]], blocks[span[-1]] + 2) for span in spans)
        values = picture[np.ix_(rows[:-1], columns[:-1])].astype(np.float32)
        edges = [np.searchsorted(blocks, rows), np.searchsorted(blocks, columns)]
    for side in (0, 1):
        if (count := values.shape[side]) > MOST_BLOCKS:
            starts = run_starts(np.arange(count) // -(-count // MOST_BLOCKS))
            values, edges[side] = np.minimum.reduceat(values, starts, axis=side), edges[side][[*starts, count]]
    return Pooled(order, edges[0], edges[1], values)


def read_marks(view: RunView, pooled: Pooled) -> Marks:
    positions = positions_of(pooled.order, len(view.images))
    chosen, used = np.zeros((2, *pooled.least.shape), bool)
    chosen_costs = np.full(pooled.least.shape, np.nan, np.float32)
    if not view.epoch:
        return Marks(chosen, chosen_costs, used, 0, 1)

    partners = read_partners(view.run, view.epoch)
    images, i, j = pooled.locate(positions[:-1], positions[partners["different"]])
    # Taken by image id, the same images are marked in each epoch, so that chosen marks are seen to turn into used ones.
    one_in = 1 if pooled.exact else max(1, round(len(images) / MOST_MARKS))
    chosen[i[images % one_in == 0], j[images % one_in == 0]] = True
    chosen_costs[i, j] = partners["different_cost"][images]

    earlier, used_cells = view.epochs.head(view.epoch - 1), 0
    for masking in earlier.index[(earlier["refresh"] == view.refresh) & (earlier["mode"] == "lap")]:
        partner = np.array(read_partners(view.run, masking)["different"])
        a, b = positions[:-1:one_in], positions[partner[::one_in]]
        for cells in ((a, b), (b, a)):
            used[pooled.locate(*cells)[1:]] = True
        paired = np.flatnonzero(partner >= 0)
        used_cells += 2 * len(paired) - int((partner[partner[paired]] == paired).sum())  # mirrors share cells
    return Marks(chosen, chosen_costs, used, used_cells, one_in)


def colour_range(pooled: Pooled) -> tuple[float, float]:
    """The costs at the two ends of the colour scale. A few very easy cells do not stretch it."""
    known = pooled.least[np.isfinite(pooled.least)]
    low, high = np.quantile(known, [0, 0.98]).tolist() if known.size else (0, 1)
    return low, high if high > low else low + 1


def hardest_cell(costs: RefreshCosts, pooled: Pooled, block: tuple[int, int] | None = None) -> tuple[int, int]:
    """The two images of the hardest cell of a block, or else of the whole window."""
    i, j = block or _least_place(pooled.least)
    rows = pooled.order[pooled.rows[i] : pooled.rows[i + 1]]
    columns = pooled.order[pooled.columns[j] : pooled.columns[j + 1]]
    row, column = _least_place(costs.block(rows, columns))
    return int(rows[row]), int(columns[column])


def _least_place(costs: np.ndarray) -> tuple[int, int]:
    """A known cost comes before an unknown one, and that before a forbidden cell."""
    return divmod(int(np.where(np.isnan(costs), np.finfo(np.float32).max, costs).argmin()), costs.shape[1])


def _block_of(edges: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges, positions, side="right") - 1
