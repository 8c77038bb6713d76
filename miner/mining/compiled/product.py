"""Costs from embeddings, a few rows at a time, for kernels to use while they are in the cache.

BLAS cannot multiply bytes, or scattered rows without a copy, and its threads would compete with ours.
"""

import numpy as np
from numpy import float32, uint64

from miner.mining.arrays import spread_evenly
from miner.mining.compiled.kernel import helper, kernel, read_only
from miner.mining.compiled.vectors import BYTE_LEVELS, HEIGHT, TERMS, WIDTH, tile_costs

_CENTRE_ROWS = 1024
_PANELS_AT_ONCE = 512 // WIDTH  # They stay in the cache for all the rows.


def centre_of(units: np.ndarray) -> np.ndarray:
    """What to take off every row. Costs are distances, so they stay; but embeddings that are all alike keep digits."""
    return units[spread_evenly(len(units), _CENTRE_ROWS)].mean(axis=0)


def pack(units: np.ndarray, centre: np.ndarray, *, rough: bool, lower_bounds: bool = False) -> np.ndarray:
    """The rows as `multiply` reads them.

    `rough` rounds them to bytes where the CPU multiplies those faster. That moves a cost by about 0.0005. With
    `lower_bounds`, so much is taken off that rounding leaves no cost above its true value.
    """
    levels, dimensions = BYTE_LEVELS if rough else 0, units.shape[1]
    words = -(-dimensions // 4) if levels else dimensions
    packed = np.zeros((len(units), words + TERMS), np.float32)
    errors = np.zeros(len(units), np.float32)
    _pack(read_only(units), centre, levels, packed, packed.view(np.int8), errors)
    if levels and lower_bounds:  # By Cauchy-Schwarz, a row's error moves a product by at most this times a length.
        packed[:, -2] -= errors * (np.sqrt(packed[:, -2].max()) + errors.max())
    return packed.view(np.int32) if levels else packed


@kernel(reorder_sums=True)
def _pack(
    units: np.ndarray, centre: np.ndarray, levels: int, floats: np.ndarray, bytes_: np.ndarray, errors: np.ndarray
) -> None:
    for i in range(len(units)):
        largest, squares, total, error = float32(1e-20), 0.0, np.int32(0), float32(0)
        for k in range(len(centre)):
            value = units[i, k] - centre[k]
            largest = max(largest, abs(value))
            squares += np.float64(value) * value
        step = largest / float32(levels) if levels else float32(1)
        if levels:
            for k in range(len(centre)):
                bytes_[i, k] = level = np.int32(np.rint((units[i, k] - centre[k]) / step))
                total += level
                error += (units[i, k] - centre[k] - step * float32(level)) ** 2
            errors[i] = np.sqrt(error)
        else:
            for k in range(len(centre)):
                floats[i, k] = units[i, k] - centre[k]
        floats[i, -3], floats[i, -2], floats[i, -1] = step / 2, squares / 4, 128 * total


def as_panels(packed: np.ndarray, order: np.ndarray | None = None) -> np.ndarray:
    """The packed rows in `order` as (panels, words, WIDTH) columns. Where that is -1, and past its end, they are 0."""
    order = np.arange(len(packed)) if order is None else order
    shape = (-(-len(order) // WIDTH), packed.shape[1], WIDTH)
    memory = np.zeros(np.prod(shape) + 16, np.int32)
    start = -memory.ctypes.data // 4 % 16  # No load then spans two cache lines.
    panels = memory[start : start + np.prod(shape)].reshape(shape)
    _transpose(packed.view(np.int32), order.astype(np.int64, copy=False), panels)
    return panels.view(packed.dtype)


@kernel
def _transpose(packed: np.ndarray, order: np.ndarray, panels: np.ndarray) -> None:
    for j in range(len(order)):
        for k in range(packed.shape[1] if order[j] >= 0 else 0):
            panels[j // WIDTH, k, j % WIDTH] = packed[order[j], k]


def blank_block(rows: int, panels: int) -> np.ndarray:
    """Room for the result of `multiply`, which writes whole tiles."""
    return np.empty((-(-rows // HEIGHT) * HEIGHT, panels * WIDTH), np.float32)


@helper
def multiply(packed: np.ndarray, rows: np.ndarray, panels: np.ndarray, root: bool, out: np.ndarray) -> None:
    """Writes the cosine costs of `packed[rows]` against the panels, or with `root` the L2 costs, to `out`."""
    for first in range(0, len(panels), _PANELS_AT_ONCE):
        for top in range(0, len(rows), HEIGHT):
            for panel in range(first, min(first + _PANELS_AT_ONCE, len(panels))):
                tile_costs(packed, rows[top:], panels[panel], root, out[top:], panel * WIDTH)


@kernel
def multiply_block(packed: np.ndarray, rows: np.ndarray, panels: np.ndarray, root: bool, out: np.ndarray) -> None:
    multiply(packed, rows, panels, root, out)


@kernel(reorder_sums=True)
def exact_costs(units: np.ndarray, rows: np.ndarray, cells: np.ndarray, root: bool, out: np.ndarray) -> None:
    """The cost of each of `rows` against its `cells`, up to the first that is -1."""
    for r in range(len(rows)):
        for c in range(cells.shape[1]):
            if cells[r, c] < 0:
                break
            i, j, squares = uint64(rows[r]), uint64(cells[r, c]), float32(0)
            for k in range(uint64(units.shape[1])):
                squares += (units[i, k] - units[j, k]) ** 2
            out[r, c] = np.sqrt(squares / float32(4)) if root else squares / float32(4)
