"""A drop-in for the function of the lapjv package, which returns the dual variables too."""

from typing import Any

import numpy as np

from miner.mining.assignment import square_matrix
from miner.mining.auction.compiling import compile_for
from miner.mining.cancelling import never_cancel
from miner.mining.precision import SHRINK, CostsTooLarge
from miner.mining.problem import Problem
from miner.mining.sources import StoredCosts

Solution = tuple[np.ndarray, np.ndarray, tuple[float, np.ndarray, np.ndarray]]


def lapjv(cost_matrix: Any, verbose: bool = False, force_doubles: bool = False) -> Solution:
    """Returns `(columns, rows, (total, u, v))`: row i takes `columns[i]`, and column j goes to `rows[j]`.

    `u[i] + v[j] <= cost_matrix[i, j]` in every cell, and the duals add up to the total, within `assign`'s tolerance.
    `verbose` and `force_doubles` change nothing: the solver is silent, and the duals are always float64.
    """
    matrix = square_matrix(cost_matrix)
    if matrix.size == 0:
        return np.empty(0, np.int32), np.empty(0, np.int32), (0.0, np.empty(0), np.empty(0))
    costs = StoredCosts.of(matrix)
    try:
        columns, u, v = _solve(costs)
    except CostsTooLarge:
        columns, u, v = _solve(StoredCosts(costs.matrix * SHRINK))
        u, v = u / SHRINK, v / SHRINK
    # A few units in the last place keep the inequality true however the caller's sum rounds.
    u = u - 2 * np.finfo(float).eps * (np.abs(u) + np.abs(v).max())
    return columns.astype(np.int32), np.argsort(columns).astype(np.int32), (costs.total(columns), u, v)


def _solve(costs: StoredCosts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    problem = Problem(costs)
    compile_for(problem, never_cancel, solving=True)
    from miner.mining.auction.solve import solve_with_duals

    return solve_with_duals(problem, never_cancel)
