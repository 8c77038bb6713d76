"""The shortlisted cells of a problem, row by row."""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from miner.mining.arrays import spread_evenly
from miner.mining.auction.shortlist import Shortlists
from miner.mining.compiled.kernel import helper, kernel
from miner.mining.compiled.vectors import prefetch

_SAMPLED_CELLS = 2**16


class Graph(NamedTuple):
    """Row i holds the cells `starts[i]` up to `starts[i + 1]`. A graph is never changed, only replaced."""

    starts: np.ndarray  # (n + 1,) int64
    columns: np.ndarray  # (cells,) uint32
    costs: np.ndarray  # (cells,) float64, or float32 for the approximate solver

    @staticmethod
    def empty(size: int, dtype: type = np.float64) -> Graph:
        return Graph(np.zeros(size + 1, np.int64), np.empty(0, np.uint32), np.empty(0, dtype))

    def joined(self, new: Shortlists, *, columns: bool) -> Graph:
        """With the cells of these row (or column) shortlists added."""
        return self._rebuilt(new, columns, np.empty((len(self.starts) - 1, 0), np.int32))

    def without(self, used: np.ndarray) -> Graph:
        """Less the columns that each row of `used` names."""
        return self._rebuilt(Shortlists.blank(np.empty(0, np.int64), 0), False, used)

    def _rebuilt(self, new: Shortlists, columns: bool, used: np.ndarray) -> Graph:
        size, most = len(used), len(self.columns) + np.count_nonzero(new.cells >= 0)
        out = Graph(np.zeros(size + 1, np.int64), np.empty(most, np.uint32), np.empty(most, self.costs.dtype))
        new_costs = new.costs.astype(self.costs.dtype, copy=False)
        _rebuild(*self, used, new.lines, new.cells, new_costs, columns, *np.zeros((2, size), np.int64), *out)
        return Graph(out.starts, out.columns[: out.starts[-1]], out.costs[: out.starts[-1]])

    def halved(self, prices: np.ndarray, assigned: np.ndarray) -> Graph:
        """Only the chosen cells, and the half that are closest to being their row's best."""
        best, sampled = self.measure(prices, assigned)[0], spread_evenly(len(self.columns), _SAMPLED_CELLS)
        rows = np.searchsorted(self.starts, sampled, side="right") - 1
        margin = np.median(self.costs[sampled] + prices[self.columns[sampled]] - best[rows])
        keep, starts = np.empty(len(self.columns), bool), np.zeros_like(self.starts)
        _mark_close(*self, prices, assigned, best + margin, keep, starts)
        return Graph(starts, self.columns[keep], self.costs[keep])

    def measure(self, prices: np.ndarray, assigned: np.ndarray) -> np.ndarray:
        """For each row: its least cost plus price, and the cost of its chosen cell (inf where it has none)."""
        out = np.empty((2, len(prices)))
        _measure(*self, prices, assigned, *out)
        return out


@helper
def prefetch_row(graph: Graph, row: int) -> None:
    """Starts to load a row's first cells. Rows come in no order, so waiting for memory takes much of the time."""
    starts, columns, costs = graph
    for e in range(starts[row], min(starts[row + 1], starts[row] + 96), 16):
        prefetch(columns, e)
        prefetch(costs, e)
        prefetch(costs, e + 8)


@kernel
def _rebuild(
    starts: np.ndarray,
    columns: np.ndarray,
    costs: np.ndarray,
    used: np.ndarray,
    lines: np.ndarray,
    new_cells: np.ndarray,
    new_costs: np.ndarray,
    transposed: bool,
    ends: np.ndarray,
    seen: np.ndarray,
    out_starts: np.ndarray,
    out_columns: np.ndarray,
    out_costs: np.ndarray,
) -> None:
    # Each row gets room for its old cells, followed by its new ones.
    for r in range(len(lines)):
        for k in range(new_cells.shape[1]):
            if new_cells[r, k] < 0:
                break
            ends[new_cells[r, k] if transposed else lines[r]] += 1
    total = kept = begin = int64(0)
    for i in range(len(ends)):
        total += starts[i + 1] - starts[i]
        ends[i], total = total, total + ends[i]
    for r in range(len(lines)):
        for k in range(new_cells.shape[1]):
            if new_cells[r, k] < 0:
                break
            row, column = uint64(lines[r]), uint64(new_cells[r, k])
            if transposed:
                row, column = column, row
            out_columns[ends[row]], out_costs[ends[row]] = column, new_costs[r, k]
            ends[row] += 1

    # The rows then close up. `seen[j]` is where column j was last put, plus one, or ~i if row i may not have it.
    for i in range(len(ends)):
        length = starts[i + 1] - starts[i]
        if used.shape[1] == 0 and ends[i] == begin + length:  # The row is as it was.
            for k in range(uint64(length)):
                out_columns[uint64(kept) + k] = columns[uint64(starts[i]) + k]
            for k in range(uint64(length)):
                out_costs[uint64(kept) + k] = costs[uint64(starts[i]) + k]
            begin, out_starts[i + 1], kept = ends[i], kept + length, kept + length
            continue
        for k in range(used.shape[1]):
            seen[used[i, k]] = ~i
        for e in range(uint64(starts[i]), uint64(starts[i + 1])):
            if seen[columns[e]] != ~i:
                out_columns[uint64(kept)], out_costs[uint64(kept)] = columns[e], costs[e]
                seen[columns[e]] = kept = kept + 1
        for e in range(uint64(begin + length), uint64(ends[i])):
            j = out_columns[e]
            if seen[j] <= out_starts[i]:
                out_columns[uint64(kept)], out_costs[uint64(kept)] = j, out_costs[e]
                seen[j] = kept = kept + 1
            elif out_costs[e] < out_costs[seen[j] - 1]:  # Products of other shapes round differently.
                out_costs[seen[j] - 1] = out_costs[e]
        begin, out_starts[i + 1] = ends[i], kept


@kernel
def _mark_close(
    starts: np.ndarray,
    columns: np.ndarray,
    costs: np.ndarray,
    prices: np.ndarray,
    assigned: np.ndarray,
    limits: np.ndarray,
    out_keep: np.ndarray,
    out_starts: np.ndarray,
) -> None:
    for i in range(len(assigned)):
        out_starts[i + 1] = out_starts[i]
        for e in range(uint64(starts[i]), uint64(starts[i + 1])):
            out_keep[e] = (costs[e] + prices[columns[e]] <= limits[i]) | (columns[e] == assigned[i])
            out_starts[i + 1] += out_keep[e]


@kernel
def _measure(
    starts: np.ndarray,
    columns: np.ndarray,
    costs: np.ndarray,
    prices: np.ndarray,
    assigned: np.ndarray,
    out_best: np.ndarray,
    out_chosen: np.ndarray,
) -> None:
    for i in range(len(assigned)):
        best = chosen = np.inf
        for e in range(uint64(starts[i]), uint64(starts[i + 1])):
            value = costs[e] + prices[columns[e]]
            best = value if value < best else best
            if columns[e] == assigned[i]:
                chosen = costs[e]
        out_best[i], out_chosen[i] = best, chosen
