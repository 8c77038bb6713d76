"""The linear assignment of a square cost matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from miner.mining.arrays import as_real_array
from miner.mining.cancelling import Checkpoint
from miner.mining.errors import Infeasible

SOLVERS = ("auto", "lapjv", "auction")


@dataclass(frozen=True)
class Assignment:
    columns: np.ndarray
    total: float
    gap: float
    solver: str
    scans: float


def checked_solver(solver: str) -> str:
    if solver not in SOLVERS:
        raise ValueError(f"solver must be one of {', '.join(SOLVERS)}, not {solver!r}")
    return solver


def assign(cost: Any, solver: str = "auto", *, checkpoint: Checkpoint | None = None) -> Assignment:
    from scipy.optimize import linear_sum_assignment

    checked_solver(solver)
    matrix = as_real_array(cost, "cost")
    if not (matrix > -np.inf).all():
        raise ValueError("cost holds NaN or minus infinity")
    try:
        rows, columns = linear_sum_assignment(matrix)
    except ValueError as error:
        raise Infeasible("no assignment avoids the forbidden cells") from error
    return Assignment(columns, float(matrix[rows, columns].sum(dtype=np.float64)), 0.0, "scipy", 1.0)
