"""The linear assignment of a square cost matrix, and the choice of solver."""

from dataclasses import replace
from typing import Any

import numpy as np

from miner.errors import InputError
from miner.mining import dense
from miner.mining.arrays import as_real_array
from miner.mining.auction.compiling import compile_for
from miner.mining.cancelling import CancelCheck, never_cancel, with_deadline
from miner.mining.precision import CostsTooLarge
from miner.mining.problem import Assignment, Problem, WarmStart
from miner.mining.sources import StoredCosts
from miner.names import SOLVERS

__all__ = ["Assignment", "assign", "checked_solver", "solve"]


_SHRINK = 2.0**-128


def checked_solver(solver: str) -> str:
    if solver not in SOLVERS:
        raise InputError(f"solver must be one of {', '.join(SOLVERS)}, not {solver!r}")
    return solver


def assign(cost: Any, solver: str = "auto", *, checkpoint: CancelCheck | None = None) -> Assignment:
    """Gives each row of `cost` a column of its own, at the least total cost.

    `cost` is a square array or tensor, in which inf forbids a cell; it is left unchanged. `checkpoint` is called
    often, and cancels the solve by raising. Raises Infeasible if every assignment has a forbidden cell.
    """
    checked_solver(solver)
    matrix = as_real_array(cost, "cost")
    if matrix.shape != (0,) and (matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]):
        raise InputError(f"cost must be a square matrix, not of shape {matrix.shape}")
    if matrix.size == 0:
        return Assignment(np.empty(0, np.int64), 0.0, 0.0, "auction", 0.0)
    if solver == "lapjv":
        dense.check_fits(len(matrix))
    if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:  # Its transpose can be read without a copy.
        result = assign(matrix.T, solver, checkpoint=checkpoint)
        return replace(result, columns=np.argsort(result.columns))
    matrix = np.require(matrix, np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64, ("C", "A"))
    try:
        return solve(Problem(StoredCosts(matrix)), solver, None, checkpoint or never_cancel, None)[0]
    except CostsTooLarge:
        result = assign(matrix * _SHRINK, solver, checkpoint=checkpoint)
        total = float(matrix[np.arange(len(matrix)), result.columns].sum())
        return replace(result, total=total, gap=result.gap / _SHRINK)


def solve(
    problem: Problem, solver: str, warm: WarmStart | None, checkpoint: CancelCheck, time_budget: float | None
) -> tuple[Assignment, WarmStart | None]:
    """The assignment, and what the next solve may start from. Raises OverBudget past `time_budget` seconds."""
    if solver == "lapjv" or (solver == "auto" and dense.suits(problem)):
        return dense.solve(problem, with_deadline(checkpoint, time_budget), insist_on_lapjv=solver == "lapjv"), None
    compile_for(problem, checkpoint, solving=True)
    from miner.mining.auction import solve as auction

    return auction.solve(problem, warm, with_deadline(checkpoint, time_budget))
