"""What is known about the cells that were not shortlisted, and what that proves."""

from typing import NamedTuple

import numpy as np


class Bounds(NamedTuple):
    """Every cell (i, j) outside the graph costs at least `rows[i] + columns[j]`. Inf marks a line with no such cell.

    `best[i]` is row i's least cost plus price within the graph. An unlisted cell (i, j) can improve on that by at
    most `(best[i] - rows[i]) - (prices[j] + columns[j])`: a term for its row, less a term for its column.
    """

    rows: np.ndarray
    columns: np.ndarray

    def unlisted_gap(self, best: np.ndarray, prices: np.ndarray) -> float:
        """An upper bound on what unlisted cells could take off the total, divided by the number of rows.

        An assignment uses each row and column once. Its improvements add up to the most when the largest row term
        is paired with the smallest column term, and so on down.
        """
        rows, columns = best - self.rows, prices + self.columns
        rows, columns = np.sort(rows[rows > columns.min()])[::-1], np.sort(columns[columns < rows.max()])
        return float(np.maximum(rows[: len(columns)] - columns[: len(rows)], 0).sum() / len(best))

    def lines_to_rescan(self, best: np.ndarray, prices: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
        """The fewest rows and columns that cover every unlisted cell that might improve its row by over `margin`."""
        row_terms, column_terms = best - self.rows - margin, prices + self.columns
        levels = np.sort(row_terms)[::-1]
        level = levels[np.argmin(np.arange(len(best)) + np.searchsorted(np.sort(column_terms), levels))]
        return np.flatnonzero(row_terms > level), np.flatnonzero(column_terms < level)
