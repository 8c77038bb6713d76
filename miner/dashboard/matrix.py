"""A square window on the cost matrix, pooled to a size that can be drawn."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from miner.dashboard.costs import RefreshCosts
from miner.dashboard.view import RunView
from miner.mining.arrays import run_starts
from miner.runs.history import read_partners

ORDERS = {"alike": "Look-alikes together", "identity": "By identity"}
MOST_BLOCKS = 256
SMALLEST_SIDE = 4
# Up to this side a window is worked out from the embeddings. A wider one is cut from the snapshot's picture.
COMPUTED_SIDE = 2000


class Window(NamedTuple):
    """In positions of the matrix's order."""

    top: int
    left: int
    side: int

    @classmethod
    def around(cls, row: float, column: float, side: float, size: int) -> "Window":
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

    def blocks_holding(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Which blocks hold any of the cells (a[k], b[k]), given as positions."""
        inside = (a >= self.rows[0]) & (a < self.rows[-1]) & (b >= self.columns[0]) & (b < self.columns[-1])
        held = np.zeros(self.least.shape, bool)
        held[_block_of(self.rows, a[inside]), _block_of(self.columns, b[inside])] = True
        return held


@dataclass(frozen=True)
class Marks:
    """Which blocks hold a cell that the epoch chose, or one that earlier epochs of its refresh used up."""

    chosen: np.ndarray
    used: np.ndarray
    used_cells: int  # in the whole matrix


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
    if window.side <= (COMPUTED_SIDE if costs.exact else MOST_BLOCKS) and (costs.exact or window.side < len(order)):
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


def read_marks(view: RunView, epoch: int, pooled: Pooled) -> Marks:
    positions = positions_of(pooled.order, len(view.images))

    def cells(of_epoch: int) -> np.ndarray:
        both = np.stack([positions[:-1], positions[read_partners(view.run, of_epoch)["different"]]])
        return both[:, (both >= 0).all(axis=0)]

    earlier = view.epochs.loc[: epoch - 1]
    masking = earlier.index[(earlier["refresh"] == view.refresh_of(epoch)) & (earlier["mode"] == "lap")]
    used, used_cells = np.zeros(pooled.least.shape, bool), 0
    for a, b in map(cells, masking):
        used |= pooled.blocks_holding(a, b) | pooled.blocks_holding(b, a)
        used_cells += 2 * len(a) - np.isin(a << 32 | b, b << 32 | a).sum()  # a mirrored pair masks the same two cells
    return Marks(pooled.blocks_holding(*cells(epoch)) if epoch else np.zeros_like(used), used, int(used_cells))


def hardest_cell(costs: RefreshCosts, pooled: Pooled, at: tuple[float, float] | None = None) -> tuple[int, int]:
    """The two images of the hardest cell in the block at a (row, column) position, or else in the whole window."""
    if at:
        i, j = (
            _block_of(edges, np.clip(x, edges[0], edges[-1] - 1))
            for edges, x in zip((pooled.rows, pooled.columns), at, strict=True)
        )
    else:
        i, j = _least_place(pooled.least)
    rows, columns = (
        pooled.order[pooled.rows[i] : pooled.rows[i + 1]],
        pooled.order[pooled.columns[j] : pooled.columns[j + 1]],
    )
    row, column = _least_place(costs.block(rows, columns))
    return int(rows[row]), int(columns[column])


def _least_place(costs: np.ndarray) -> tuple[np.intp, ...]:
    return np.unravel_index(np.where(np.isnan(costs), np.finfo(np.float32).max, costs).argmin(), costs.shape)


def _block_of(edges: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges, positions, side="right") - 1
