"""The linear assignment of a square cost matrix, and the choice of solver."""

from dataclasses import replace
from typing import Any

import numpy as np

from miner.errors import InputError
from miner.mining import dense
from miner.mining.arrays import as_real_array
from miner.mining.auction.compiling import compile_for
from miner.mining.cancelling import CancelCheck, never_cancel, with_deadline
from miner.mining.precision import SHRINK, CostsTooLarge
from miner.mining.problem import Assignment, Problem, WarmStart
from miner.mining.sources import EmbeddingCosts, StoredCosts
from miner.names import SOLVERS

__all__ = ["Assignment", "approximates", "assign", "checked_solver", "solve"]

MOST_EXACT_ON_CPU, MOST_EXACT_ON_GPU = 20_000, 200_000


def checked_solver(solver: str) -> str:
    if solver not in SOLVERS:
        raise InputError(f"solver must be one of {', '.join(SOLVERS)}, not {solver!r}")
    return solver


def assign(cost: Any, solver: str = "auto", *, checkpoint: CancelCheck | None = None) -> Assignment:
    """Gives each row of `cost` a column of its own, at the least total cost.

    `cost` is a square array or tensor, in which inf or a mask forbids a cell; it is left unchanged. `checkpoint` is
    called often, and cancels the solve by raising. Raises Infeasible if every assignment has a forbidden cell.
    """
    checked_solver(solver)
    matrix = square_matrix(cost)
    if matrix.size == 0:
        return Assignment(np.empty(0, np.int64), 0.0, 0.0, "auction", 0.0)
    if solver == "lapjv":
        dense.check_fits(len(matrix))
    if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:  # Its transpose can be read without a copy.
        result = assign(matrix.T, solver, checkpoint=checkpoint)
        return replace(result, columns=np.argsort(result.columns))
    costs = StoredCosts.of(matrix)
    try:
        return solve(Problem(costs), solver, None, checkpoint or never_cancel, None)[0]
    except CostsTooLarge:
        result = assign(costs.matrix * SHRINK, solver, checkpoint=checkpoint)
        return replace(result, total=costs.total(result.columns), gap=result.gap / SHRINK)


def square_matrix(cost: Any) -> np.ndarray:
    matrix = as_real_array(cost, "cost", masked_as=np.inf)
    if matrix.shape != (0,) and (matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]):
        raise InputError(f"cost must be a square matrix, not of shape {matrix.shape}")
    return matrix


def solve(
    problem: Problem, solver: str, warm: WarmStart | None, check_cancel: CancelCheck, time_budget: float | None
) -> tuple[Assignment, WarmStart | None]:
    """The assignment, and what the next solve may start from. Raises OverBudget past `time_budget` seconds."""
    if solver == "lapjv" or (solver == "auto" and dense.suits(problem)):
        return dense.solve(problem, with_deadline(check_cancel, time_budget), insist_on_lapjv=solver == "lapjv"), None
    roughly = approximates(problem, solver)
    if warm and warm.is_exact == roughly:  # The other solver's, from a saved state.
        warm = None
    compile_for(problem, check_cancel, solving=True, approximate=roughly)
    from miner.mining.approximate import solve as approximate
    from miner.mining.auction import solve as auction

    return (approximate if roughly else auction).solve(problem, warm, with_deadline(check_cancel, time_budget))


def approximates(problem: Problem, solver: str) -> bool:
    """Whether `auto` finds reading every cost too slow here. A stored matrix has been paid for already."""
    costs = problem.costs
    if solver != "auto" or not isinstance(costs, EmbeddingCosts):
        return False
    return len(costs) > (MOST_EXACT_ON_CPU if costs.device is None else MOST_EXACT_ON_GPU)
