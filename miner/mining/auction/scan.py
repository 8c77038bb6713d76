"""Reads whole rows or columns of a problem, a block at a time, and shortlists their best cells."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy import float32, uint64

from miner.mining.arrays import slices
from miner.mining.auction.kernel import kernel, read_only
from miner.mining.auction.shortlist import Shortlists, fill, hash_pair
from miner.mining.cancelling import CancelCheck
from miner.mining.precision import LARGEST_COST, CostsTooLarge
from miner.mining.problem import Overlay, Problem
from miner.mining.sources import EmbeddingCosts, StoredCosts

Visit = Callable[[np.ndarray, Any], None]

_LEAST_TIE_WIDTH = 1e-12
_PRODUCT_ROWS, _PRODUCT_CELLS = 256, 2**24
_STORED_CELLS = 2**21
_MAX_THREADS = 8  # Reading a stored matrix is bound by memory.


class Scanner:
    """`visit` is shown every block of a problem with an overlay: its lines, and their costs as an array or tensor."""

    def __init__(self, problem: Problem, check_cancel: CancelCheck, visit: Visit = lambda lines, block: None) -> None:
        self._problem, self._check_cancel, self._visit = problem, check_cancel, visit
        self.lines_read = 0

    def scan(
        self, lines: np.ndarray, offsets: np.ndarray, count: int, tie_width: float, *, columns: bool
    ) -> Shortlists:
        """About `count` cells of each row (or column) in `lines`: the least by cost plus offset.

        Values within `tie_width` of each other count as tied, and each line picks among tied cells at random.
        """
        out = Shortlists.blank(lines, count)
        costs, overlay = self._problem.costs, self._problem.overlay
        if overlay and columns:
            overlay = overlay.transposed()
        if isinstance(costs, StoredCosts):
            self._scan_stored(out, costs.matrix, overlay, offsets, tie_width, columns)
        else:
            assert overlay is not None
            scan = self._scan_embeddings if costs.device is None else self._scan_on_device
            scan(out, costs, overlay, offsets, tie_width)  # Costs from embeddings are symmetric.
        self.lines_read += len(lines)
        return out

    def _scan_embeddings(
        self, out: Shortlists, costs: EmbeddingCosts, overlay: Overlay, offsets: np.ndarray, tie_width: float
    ) -> None:
        # Only the product runs on all cores: its idle threads spin, and would slow down any of ours.
        height = min(len(out.lines), _PRODUCT_ROWS, max(1, _PRODUCT_CELLS // len(costs)))
        buffer = np.empty((height, len(costs)), np.float32)
        for part in slices(len(out.lines), height):
            self._check_cancel()
            lines = out.lines[part]
            block = np.matmul(costs.units[lines], costs.units.T, out=buffer[: len(lines)])
            _apply_overlay(block, lines, overlay, costs.metric)
            self._visit(lines, block)
            fill(out[part], block, np.arange(len(lines)), offsets, tie_width, self.lines_read)

    def _scan_on_device(
        self, out: Shortlists, costs: EmbeddingCosts, overlay: Overlay, offsets: np.ndarray, tie_width: float
    ) -> None:
        import torch

        from miner.mining.auction.device_scan import blocks_on_device, fill_on_device

        device_offsets = torch.tensor(offsets, device=costs.device)
        for part, block in blocks_on_device(costs, overlay, out.lines):
            self._check_cancel()
            self._visit(out.lines[part], block)
            fill_on_device(out[part], block, device_offsets, max(tie_width, _LEAST_TIE_WIDTH), self.lines_read)

    def _scan_stored(
        self,
        out: Shortlists,
        matrix: np.ndarray,
        overlay: Overlay | None,
        offsets: np.ndarray,
        tie_width: float,
        columns: bool,
    ) -> None:
        def scan_part(part: slice) -> None:
            block, rows = matrix, out.lines[part]
            if columns or overlay:
                block = _columns_of(matrix, rows) if columns else matrix[rows]
                if overlay:
                    _apply_overlay(block, rows, overlay, None)
                    self._visit(rows, block)
                rows = np.arange(len(rows))
            fill(out[part], block, rows, offsets, tie_width, self.lines_read)

        self._in_threads(scan_part, slices(len(out.lines), _STORED_CELLS // len(matrix)))
        if matrix.dtype == np.float64 and max(out.costs.max(), -out.costs.min()) > LARGEST_COST:
            raise CostsTooLarge

    def _in_threads(self, job: Callable[[slice], None], parts: list[slice]) -> None:
        if len(parts) == 1:
            job(parts[0])
            return
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))  # Kept no longer, so forking stays safe.
        try:
            for _ in pool.map(job, parts):
                self._check_cancel()
        finally:
            pool.shutdown(cancel_futures=True)


def _columns_of(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    block = np.empty((len(columns), len(matrix)), matrix.dtype)
    _copy_columns(read_only(matrix), columns, block)
    return block


@kernel
def _copy_columns(matrix: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    size = len(matrix)
    for band in range((size + 15) // 16):  # Sixteen rows at a time write whole cache lines.
        for k in range(len(columns)):
            for i in range(uint64(16 * band), uint64(min(16 * band + 16, size))):
                out[k, i] = matrix[i, uint64(columns[k])]


def _apply_overlay(block: np.ndarray, lines: np.ndarray, overlay: Overlay, metric: str | None) -> None:
    """`Overlay.apply` in one pass. Given a metric, the block holds cosines, and is turned into costs on the way."""
    exclusions, keys = overlay.exclusions, overlay.noise_keys
    cosines, root = metric is not None, metric == "l2"
    _overlay(block, lines, cosines, root, exclusions.classes, exclusions.groups, keys[0], keys[1], overlay.noise_step)
    np.put_along_axis(block, overlay.used[lines], np.inf, axis=1)


@kernel
def _overlay(
    block: np.ndarray,
    lines: np.ndarray,
    cosines: bool,
    root: bool,
    classes: np.ndarray,
    groups: np.ndarray,
    line_keys: np.ndarray,
    keys: np.ndarray,
    noise_step: np.float32,
) -> None:
    for r in range(len(lines)):
        costs, own_class, group, key = block[r], classes[lines[r]], groups[lines[r]], line_keys[lines[r]]
        for j in range(len(costs)):
            cost = costs[j]
            if cosines:
                cost = float32(0.5) - float32(0.5) * (cost if cost < 1 else float32(1))
            if root:
                cost = np.sqrt(cost)
            cost += noise_step * float32(np.int32(hash_pair(key, keys[j])))
            costs[j] = float32(np.inf) if (classes[j] == own_class) | (groups[j] == group) else cost
