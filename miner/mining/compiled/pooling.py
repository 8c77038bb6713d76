"""The least cost in each block of a matrix."""

import numpy as np
from numpy import uint64

from miner.mining.compiled.kernel import kernel


@kernel
def pool_rows(costs: np.ndarray, row_blocks: np.ndarray, blocks: np.ndarray, line: np.ndarray, out: np.ndarray) -> None:
    """Lowers `out` by the rows of `costs`. Those of one block are merged into `line` first, as that is vectorised."""
    for r in range(len(row_blocks)):
        block, row = row_blocks[r], costs[r]
        fresh = r == 0 or block != row_blocks[r - 1]
        for j in range(uint64(len(blocks))):
            line[j] = row[j] if fresh | (row[j] < line[j]) else line[j]
        if r + 1 == len(row_blocks) or block != row_blocks[r + 1]:
            least = out[block]
            for j in range(uint64(len(blocks))):
                if line[j] < least[blocks[j]]:
                    least[blocks[j]] = line[j]


@kernel
def pool_cells(rows: np.ndarray, cells: np.ndarray, costs: np.ndarray, blocks: np.ndarray, out: np.ndarray) -> None:
    """Lowers `out` by these cells of a symmetric matrix. Padding must cost inf."""
    for r in range(len(rows)):
        for k in range(cells.shape[1]):
            a, b = blocks[rows[r]], blocks[cells[r, k]]
            out[a, b], out[b, a] = min(out[a, b], costs[r, k]), min(out[b, a], costs[r, k])
