"""What the solvers take and give. A problem is costs, and an overlay of forbidden cells, used pairs and noise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from miner.mining.arrays import slices
from miner.mining.cancelling import CancelCheck
from miner.mining.hardness import noise_level
from miner.mining.participants import Exclusions
from miner.mining.sources import CELLS_AT_ONCE, Costs


@dataclass(frozen=True)
class Overlay:
    exclusions: Exclusions
    used: np.ndarray  # (n, k) int32: the columns masked in each row, padded with the row's own number. Symmetric.
    noise_keys: tuple[np.ndarray, np.ndarray]  # (n,) uint32 for the rows, and for the columns.
    noise_step: np.float32  # What one level of noise adds to a cost.
    usual_rank: float = 1.0  # Of a partner among its row's costs, which is what the noise was set by.

    @staticmethod
    def of(exclusions: Exclusions) -> Overlay:
        """An overlay with no noise and no used pairs."""
        size = len(exclusions.classes)
        keys = np.zeros(size, np.uint32)
        return Overlay(exclusions, np.empty((size, 0), np.int32), (keys, keys), np.float32(0))

    def transposed(self) -> Overlay:
        return replace(self, noise_keys=self.noise_keys[::-1])

    def noise(self, rows: np.ndarray, columns: Any) -> np.ndarray | np.float32:
        """What is added to the costs of these cells. The two broadcast."""
        if not self.noise_step:
            return self.noise_step
        return self.noise_step * noise_level(self.noise_keys[0][rows], self.noise_keys[1][columns]).astype(np.float32)

    def apply(self, block: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Adds the noise and forbids the cells in `block`, which holds these rows of the costs, and returns it."""
        if self.noise_step:
            block += self.noise(rows[:, None], slice(None))
        block[self.exclusions.forbids(rows[:, None], slice(None))] = np.inf
        np.put_along_axis(block, self.used[rows], np.inf, axis=1)
        return block


@dataclass(frozen=True)
class Problem:
    costs: Costs
    overlay: Overlay | None = None

    def __len__(self) -> int:
        return len(self.costs)

    def blocks(self, check_cancel: CancelCheck) -> Iterator[tuple[slice, np.ndarray]]:
        """The whole problem, some rows at a time."""
        for part in slices(len(self), CELLS_AT_ONCE // len(self)):
            check_cancel()
            rows = np.arange(len(self))[part]
            block = self.costs.rows(rows)
            yield part, self.overlay.apply(block, rows) if self.overlay else block


@dataclass(frozen=True)
class Assignment:
    columns: np.ndarray  # (n,) int64: row i takes columns[i].
    total: float
    gap: float  # No assignment costs less than total - gap. Infinite where there is no proof.
    solver: str  # "auction", "lapjv", "scipy" or "approximate"
    scans: float  # Cells read, divided by n squared.
    estimated_gap: float | None = None  # Only where there is no proof: from exact scans of some rows.


class WarmStart(NamedTuple):
    """The auction's final graph, bounds and prices, from which the next solve can start."""

    starts: np.ndarray
    columns: np.ndarray
    costs: np.ndarray
    row_bounds: np.ndarray  # Both empty after an approximate search, which gives none.
    column_bounds: np.ndarray
    prices: np.ndarray  # Empty if there has only been a scan, and no solve.

    @property
    def is_exact(self) -> bool:
        return len(self.row_bounds) > 0
