"""One assignment problem: costs, and the forbidden cells, used pairs and noise laid over them."""

from dataclasses import dataclass

import numpy as np

from miner.mining.cancelling import Checkpoint
from miner.mining.hardness import NOISE_LEVELS, noise_level
from miner.mining.roster import Kinship
from miner.mining.sources import Costs

_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Problem:
    costs: Costs
    kinship: Kinship
    used: np.ndarray  # (n, k) int32: the columns masked in each row, padded with the row's own number.
    noise_keys: np.ndarray  # (2, n) uint32
    noise_width: float

    def __len__(self) -> int:
        return len(self.costs)

    def matrix(self, checkpoint: Checkpoint) -> np.ndarray:
        """The whole problem as float64, for the solvers that need it stored."""
        size = len(self)
        matrix = np.empty((size, size))
        for rows in row_blocks(np.arange(size), size):
            checkpoint()
            block = matrix[rows[0] : rows[-1] + 1]
            block[:] = self.costs.rows(rows)
            if self.noise_width:
                levels = noise_level(self.noise_keys[0, rows, None], self.noise_keys[1])
                block += levels * (self.noise_width / NOISE_LEVELS)
            block[self.kinship.related(rows[:, None], slice(None))] = np.inf
            np.put_along_axis(block, self.used[rows], np.inf, axis=1)
        return matrix


def row_blocks(rows: np.ndarray, width: int, cells: int = _CELLS_AT_ONCE) -> list[np.ndarray]:
    """`rows` in pieces of about `cells` cells."""
    height = max(1, cells // max(width, 1))
    return [rows[start : start + height] for start in range(0, len(rows), height)]
