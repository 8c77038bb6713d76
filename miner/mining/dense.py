"""The solvers that need the whole matrix: lapjv, and SciPy's."""

from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np

from miner.errors import InputError
from miner.mining.cancelling import CancelCheck
from miner.mining.errors import Infeasible
from miner.mining.precision import LARGEST_COST, CostsTooLarge, rounding, tolerance
from miner.mining.problem import Assignment, Problem
from miner.mining.sources import StoredCosts
from miner.processes import call_in_child

_QUICK, _QUICK_IF_SATURATED = 80, 350  # Up to these sizes they beat the auction.
_IN_PROCESS = 200  # Up to this size lapjv takes milliseconds, and needs no process of its own.
_BYTES_PER_CELL = 26  # float64 here and twice in the child process, and two masks.
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


@cache
def has_lapjv() -> bool:
    try:
        import_module("lapjv")
    except ImportError:  # Also a build that does not load here.
        return False
    return True


def check_fits(size: int) -> None:
    if size <= _QUICK_IF_SATURATED:
        return
    import psutil

    needed, available = _BYTES_PER_CELL * size**2, psutil.virtual_memory().available
    if _CGROUP_LIMIT.is_file() and (limit := _CGROUP_LIMIT.read_text().strip()).isdigit():
        available = min(available, int(limit))
    if needed > available:
        raise InputError(
            f"solver 'lapjv' needs {needed / 1e9:,.1f} GB for a {size:,} x {size:,} matrix, and "
            f"{available / 1e9:,.1f} GB are available; 'auction' needs no matrix"
        )


def suits(problem: Problem) -> bool:
    """Whether these solvers are faster than the auction, whose fixed overhead is larger."""
    if _QUICK < len(problem) <= _QUICK_IF_SATURATED and isinstance(problem.costs, StoredCosts) and not problem.overlay:
        return _is_saturated(problem.costs.matrix)
    return len(problem) <= _QUICK


def solve(problem: Problem, check_cancel: CancelCheck, *, insist_on_lapjv: bool) -> Assignment:
    size = len(problem)
    check_fits(size)
    matrix = np.empty((size, size))
    for part, block in problem.blocks(check_cancel):
        if not block.min() > -np.inf:
            raise InputError("cost holds NaN or minus infinity")
        matrix[part] = block
    # Only float32 costs put a floor under lapjv's steps, so only they are certain to let it finish.
    if not insist_on_lapjv and (block.dtype != np.float32 or _is_saturated(matrix)):
        return _solve_here(matrix, use_lapjv=False)
    if size <= _IN_PROCESS:
        return _solve_here(matrix, use_lapjv=has_lapjv() and not _has_near_ties(matrix))
    # Neither solver can be interrupted, but a process can be ended.
    return call_in_child(_solve_here, matrix, has_lapjv(), check=check_cancel)


def _is_saturated(matrix: np.ndarray) -> bool:
    """Whether most costs lie at the top of their range. SciPy is then fast, and lapjv slow."""
    sample = matrix[:: 1 + len(matrix) // 8]
    sample = sample[np.isfinite(sample)].astype(np.float64)
    top = 0.9999 * sample.max(initial=-LARGEST_COST) + 0.0001 * sample.min(initial=LARGEST_COST)
    return bool(2 * np.count_nonzero(sample >= top) > len(sample))


def _has_near_ties(matrix: np.ndarray) -> bool:
    """Rows that want the same columns outbid each other in lapjv by their differences, however tiny those are."""
    finite = matrix[matrix < np.inf]
    with np.errstate(invalid="ignore", over="ignore"):
        tiny = 3e-7 * (finite.max(initial=-np.inf) - finite.min(initial=np.inf))
        among_best = (np.diff(np.sort(lines)[:, :8]) for lines in (matrix, matrix.T))
        between_rows = np.abs(np.diff(np.diff(matrix), axis=0))
        return any(((steps > 0) & (steps < tiny)).any() for steps in (*among_best, between_rows))


def _solve_here(matrix: np.ndarray, use_lapjv: bool) -> Assignment:
    allowed = matrix < np.inf
    low, high = matrix.min(), matrix.max(where=allowed, initial=-np.inf)
    if max(-low, high) > LARGEST_COST:
        raise CostsTooLarge
    _check_feasible(allowed)
    rows = np.arange(len(matrix))
    if use_lapjv and low < high:
        from lapjv import lapjv

        # lapjv mishandles inf. An assignment with a cell this large costs more than any without.
        filled = np.where(allowed, matrix, high + (high - low) * len(matrix))
        columns, _, (_, _, duals) = lapjv(filled, force_doubles=True)
        chosen, filled = matrix[rows, columns], np.subtract(filled, duals, out=filled)
        slack = float((chosen - duals[columns] - filled.min(axis=1)).mean()) + rounding(chosen, duals)
        if slack <= tolerance(chosen, np.zeros(len(rows))):  # Else stand-ins for infinity cost it its precision.
            return Assignment(columns.astype(np.int64), float(chosen.sum()), len(rows) * slack, "lapjv", 1.0)

    from scipy.optimize import linear_sum_assignment

    columns = linear_sum_assignment(matrix)[1].astype(np.int64)
    chosen = matrix[rows, columns]
    # SciPy's method is exact and gives no duals, so its gap is only rounding.
    return Assignment(columns, float(chosen.sum()), len(rows) * rounding(chosen, chosen), "scipy", 1.0)


def _check_feasible(allowed: np.ndarray) -> None:
    """lapjv corrupts memory on an infeasible matrix."""
    fewest = [allowed.sum(axis=axis, dtype=np.int32).min() for axis in (0, 1)]
    if sum(fewest) >= len(allowed):  # Enough, by Hall's theorem.
        return
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    placed = np.count_nonzero(maximum_bipartite_matching(csr_array(allowed)) >= 0)
    if placed < len(allowed):
        raise Infeasible(f"no assignment exists: only {placed} of {len(allowed)} rows can have an allowed column")
