"""Reads whole rows or columns of a problem, a block at a time, and shortlists their best cells."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32, uint64

from miner.mining.arrays import slices
from miner.mining.auction.shortlist import Shortlists, fill, hash_pair
from miner.mining.cancelling import CancelCheck
from miner.mining.compiled.kernel import kernel, read_only
from miner.mining.compiled.product import as_panels, blank_block, centre_of, exact_costs, multiply_block, pack
from miner.mining.compiled.threads import in_threads
from miner.mining.precision import LARGEST_COST, CostsTooLarge
from miner.mining.problem import Overlay, Problem
from miner.mining.sources import EmbeddingCosts, StoredCosts

Visit = Callable[[np.ndarray, Any], None]

_LEAST_TIE_WIDTH = 1e-12
_PRODUCT_ROWS, _BLOCKS_IN_A_JOB = 24, 8
_STORED_CELLS = 2**21


class Scanner:
    """`visit` is shown every block of a problem with an overlay, from several threads.

    It gets the lines, and an array or tensor that has their costs at its top left.
    """

    def __init__(self, problem: Problem, check_cancel: CancelCheck, visit: Visit = lambda lines, block: None) -> None:
        self.problem, self.check_cancel, self._visit = problem, check_cancel, visit
        self.lines_read = 0
        self._packed: dict[bool, tuple[np.ndarray, np.ndarray]] = {}

    def scan(
        self,
        lines: np.ndarray,
        offsets: np.ndarray,
        count: int,
        tie_width: float,
        *,
        columns: bool,
        rough: bool = False,
    ) -> Shortlists:
        """About `count` cells of each row (or column) in `lines`: the least by cost plus offset.

        Values within `tie_width` of each other count as tied, and each line picks among tied cells at random.
        A `rough` scan of embeddings is faster. It picks by lower bounds, so its limits are lower, but they still hold.
        """
        out = Shortlists.blank(lines, count)
        costs, overlay = self.problem.costs, self.problem.overlay
        if overlay and columns:
            overlay = overlay.transposed()
        if isinstance(costs, StoredCosts):
            self._scan_stored(out, costs.matrix, overlay, offsets, tie_width, columns)
        else:  # Costs from embeddings are symmetric.
            assert overlay is not None
            if costs.device is None:
                self._scan_embeddings(out, costs, overlay, offsets, tie_width, rough)
            else:
                self._scan_on_device(out, costs, overlay, offsets, tie_width)
        self.lines_read += len(lines)
        return out

    def _scan_embeddings(
        self,
        out: Shortlists,
        costs: EmbeddingCosts,
        overlay: Overlay,
        offsets: np.ndarray,
        tie_width: float,
        rough: bool,
    ) -> None:
        if rough not in self._packed:
            rows = pack(costs.units, centre_of(costs.units), rough=rough, lower_bounds=True)
            self._packed[rough] = rows, as_panels(rows)
        (packed, panels), root = self._packed[rough], costs.metric == "l2"

        def scan_part(part: slice) -> None:
            found, block = out[part], blank_block(_PRODUCT_ROWS, len(panels))
            for some in (found[rows] for rows in slices(len(found.lines), _PRODUCT_ROWS)):
                multiply_block(packed, some.lines, panels, root, block)
                _apply_overlay(block, some.lines, overlay)
                self._visit(some.lines, block)
                fill(some, block, np.arange(len(some.lines)), offsets, tie_width, self.lines_read)
            if rough:
                exact = np.zeros(found.cells.shape, np.float32)
                exact_costs(read_only(costs.units), found.lines, found.cells, root, exact)
                found.costs[:] = exact + overlay.noise(found.lines[:, None], found.cells)

        in_threads(scan_part, slices(len(out.lines), _PRODUCT_ROWS * _BLOCKS_IN_A_JOB), self.check_cancel)

    def _scan_on_device(
        self, out: Shortlists, costs: EmbeddingCosts, overlay: Overlay, offsets: np.ndarray, tie_width: float
    ) -> None:
        import torch

        from miner.mining.auction.device_scan import blocks_on_device, fill_on_device

        device_offsets = torch.tensor(offsets, device=costs.device)
        for part, block in blocks_on_device(costs, overlay, out.lines):
            self.check_cancel()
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
                    _apply_overlay(block, rows, overlay)
                    self._visit(rows, block)
                rows = np.arange(len(rows))
            fill(out[part], block, rows, offsets, tie_width, self.lines_read)

        in_threads(scan_part, slices(len(out.lines), _STORED_CELLS // len(matrix)), self.check_cancel)
        if matrix.dtype == np.float64 and max(out.costs.max(), -out.costs.min()) > LARGEST_COST:
            raise CostsTooLarge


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


def _apply_overlay(block: np.ndarray, lines: np.ndarray, overlay: Overlay) -> None:
    """`Overlay.apply` in one pass."""
    exclusions = overlay.exclusions
    _overlay(block, lines, exclusions.classes, exclusions.groups, *overlay.noise_keys, overlay.noise_step, overlay.used)


@kernel
def _overlay(
    block: np.ndarray,
    lines: np.ndarray,
    classes: np.ndarray,
    groups: np.ndarray,
    line_keys: np.ndarray,
    keys: np.ndarray,
    noise_step: np.float32,
    used: np.ndarray,
) -> None:
    for r in range(len(lines)):
        costs, own_class, group, key = block[r], classes[lines[r]], groups[lines[r]], line_keys[lines[r]]
        for j in range(uint64(len(keys) if noise_step else 0)):
            costs[j] += noise_step * float32(np.int32(hash_pair(key, keys[j])))
        for j in range(uint64(len(keys))):
            costs[j] += float32(np.inf) if (classes[j] == own_class) | (groups[j] == group) else float32(0)
        for k in range(used.shape[1]):
            costs[used[lines[r], k]] = np.inf
