"""What is known about the cells that were not shortlisted, and what that proves."""

from typing import NamedTuple

import numpy as np


class Bounds(NamedTuple):
    """Every cell (i, j) outside the graph costs at least `rows[i] + columns[j]`. Inf marks a line with no such cell.

    Such a cell can beat its row's best value only if `best[i] - rows[i] > prices[j] + columns[j]`: the row has a
    need, the column has a cushion, and every pair whose need exceeds its cushion is in doubt.
    """

    rows: np.ndarray
    columns: np.ndarray

    def doubt(self, best: np.ndarray, prices: np.ndarray) -> float:
        """The most, for each row, that cells outside the graph could save: were the neediest rows to get the least
        cushioned columns."""
        needs, cushions = np.sort(best - self.rows)[::-1], np.sort(prices + self.columns)
        return float(np.maximum(needs - cushions, 0).sum() / len(best))

    def suspects(self, best: np.ndarray, prices: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
        """The fewest rows and columns that between them hold every cell in doubt by more than `margin`."""
        needs, cushions = best - self.rows - margin, prices + self.columns
        levels = np.sort(needs)[::-1]
        level = levels[np.argmin(np.arange(len(best)) + np.searchsorted(np.sort(cushions), levels))]
        return np.flatnonzero(needs > level), np.flatnonzero(cushions < level)
