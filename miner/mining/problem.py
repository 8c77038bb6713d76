"""What the solvers take and give. A problem is costs, and an overlay of forbidden cells, used pairs and noise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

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

    @staticmethod
    def of(exclusions: Exclusions) -> "Overlay":
        """An overlay with no noise and no used pairs."""
        size = len(exclusions.classes)
        keys = np.zeros(size, np.uint32)
        return Overlay(exclusions, np.empty((size, 0), np.int32), (keys, keys), np.float32(0))

    def transposed(self) -> "Overlay":
        return replace(self, noise_keys=self.noise_keys[::-1])

    def apply(self, block: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Adds the noise and forbids the cells in `block`, which holds these rows of the costs, and returns it."""
        if self.noise_step:
            levels = noise_level(self.noise_keys[0][rows, None], self.noise_keys[1])
            block += self.noise_step * levels.astype(np.float32)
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
    gap: float  # No assignment costs less than total - gap.
    solver: str  # "auction", "lapjv" or "scipy"
    scans: float  # Rows and columns read, divided by n.


class WarmStart(NamedTuple):
    """The auction's final graph, bounds and prices, from which the next solve can start."""

    starts: np.ndarray
    columns: np.ndarray
    costs: np.ndarray
    row_bounds: np.ndarray
    column_bounds: np.ndarray
    prices: np.ndarray  # Empty if there has only been a scan, and no solve.
