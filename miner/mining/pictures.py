"""A small picture of the cost matrix."""

import threading
from typing import Any

import numpy as np

from miner.mining.arrays import is_tensor, run_starts, slices, spread_evenly
from miner.mining.cancelling import CancelCheck
from miner.mining.costs import unit_block_costs
from miner.mining.participants import Exclusions
from miner.mining.sources import EmbeddingCosts

PICTURE_SIZE = 512
_SAMPLED_IMAGES, _SAMPLED_ROWS_AT_ONCE = 8 * PICTURE_SIZE, 128


class Picture:
    """The least cost so far in each block of a matrix whose rows and columns are put in `order`."""

    def __init__(self, order: np.ndarray) -> None:
        side = min(len(order), PICTURE_SIZE)
        self._order, self._blocks = order, np.empty(len(order), np.uint32)
        self._blocks[order] = np.arange(len(order)) * side // len(order)
        self._lock = threading.Lock()  # Scans run in several threads.
        self.least = np.full((side, side), np.inf, np.float32)

    def add_rows(self, rows: np.ndarray, costs: Any) -> None:
        """`costs` is an array or a tensor that has these whole rows at its top left."""
        if is_tensor(costs):
            import torch

            columns = torch.tensor(self._blocks.astype(np.int64), device=costs.device).expand_as(costs)
            pooled = costs.new_full((len(rows), len(self.least)), np.inf).scatter_reduce_(1, columns, costs, "amin")
            starts = run_starts(self._blocks[rows])
            np.minimum.at(self.least, self._blocks[rows[starts]], np.minimum.reduceat(pooled.cpu().numpy(), starts))
        else:
            self._pool(costs, rows, self._blocks)

    def add_cells(self, rows: np.ndarray, cells: np.ndarray, costs: np.ndarray) -> None:
        from miner.mining.compiled.pooling import pool_cells

        pool_cells(rows, cells, costs, self._blocks, self.least)

    def add_sample(self, costs: EmbeddingCosts, exclusions: Exclusions, check_cancel: CancelCheck) -> None:
        """Some cells of every block, for those in which a search has found none."""
        sample = self._order[spread_evenly(len(self._order), _SAMPLED_IMAGES)]
        units, blocks, exclusions = costs.units[sample], self._blocks[sample], exclusions.take(sample)
        for part in slices(len(sample), _SAMPLED_ROWS_AT_ONCE):
            check_cancel()
            block = unit_block_costs(units[part], units, costs.metric)
            block[exclusions.forbids(np.arange(len(sample))[part, None], slice(None))] = np.inf
            self._pool(block, sample[part], blocks)

    def _pool(self, costs: np.ndarray, rows: np.ndarray, column_blocks: np.ndarray) -> None:
        from miner.mining.compiled.pooling import pool_rows

        with self._lock:
            pool_rows(costs, self._blocks[rows], column_blocks, np.empty(len(column_blocks), np.float32), self.least)
